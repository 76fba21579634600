# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The parts of the ibcm command."""


class Error(Exception):
    """What went wrong, in words for the administrator."""


class UsageError(Error):
    """The command line names something that does not exist."""
