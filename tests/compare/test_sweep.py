# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""That luck does not decide a verdict, shown with made-up figures in place of a guest's."""
import tempfile
import unittest
from pathlib import Path

import sweep

# It has three runs at first, since its queue can overflow.
LOAD = "far_burst"
QUICK, SLOW = 300_000, 4_800_000


def sweep_with(stock, ours):
    """Given the microseconds of each run, whether the rule holds, and by how many runs."""
    with tempfile.TemporaryDirectory() as folder:
        directory = Path(folder)
        for stage in sweep.STAGES:
            sweep.plan(directory, [LOAD], stage)
            with open(directory / "figures", "a") as figures:
                for words in (directory / "plan").read_text().splitlines():
                    times = ours if "client=ours" in words else stock
                    us = times[int(words.rpartition("=")[2]) - 1]
                    print(f"{words}:0 20000 0 4000 0 0 1 {us}", *[us] * 8000, file=figures)
        return sweep.report(directory, [LOAD]), len(sweep.read_figures(directory)) // 2


class Luck(unittest.TestCase):
    def test_a_clear_verdict_needs_no_more_runs(self):
        self.assertEqual(sweep_with([QUICK] * 3, [QUICK] * 3), (True, 3))

    def test_a_loss_in_every_run_stays_one(self):
        self.assertEqual(sweep_with([QUICK] * 15, [2 * QUICK] * 15), (False, 15))

    def test_one_slow_run_of_stock_hides_no_loss(self):
        self.assertEqual(sweep_with([SLOW] + [QUICK] * 14, [4 * QUICK] * 15), (False, 15))

    def test_one_slow_run_of_ours_is_weighed_with_the_others(self):
        self.assertEqual(sweep_with([QUICK] * 15, [4 * QUICK] + [QUICK] * 14), (True, 15))

    def test_the_run_that_raised_the_doubt_still_counts(self):
        self.assertEqual(sweep_with([QUICK] * 15, [SLOW] + [QUICK] * 14), (False, 15))


if __name__ == "__main__":
    unittest.main(buffer=True)
