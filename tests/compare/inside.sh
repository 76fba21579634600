# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# In the guest: run each line of $OUT/plan, and add it to $OUT/figures with its outcome.

load ib_fabric
load ibcm_consumer
# shellcheck disable=SC2086 # any number of them
load ibcm_twin ${PARAMETERS?}
load ib_cm
turns=/sys/module/ibcm_twin/parameters/port_turn_us
turn_us=$(<$turns)
mapfile -t plan <"$OUT/plan"
for index in "${!plan[@]}"; do
	((index % 100)) || echo "   ${KERNEL:?}: run $((index + 1)) of ${#plan[@]}"
	# The turns are all that the ports of one kernel share.
	if [[ ${plan[index]} == *separate=1* ]]; then echo 0; else echo "$turn_us"; fi >$turns
	# shellcheck disable=SC2086 # the module's parameters
	busybox insmod /modules/ibcm_compare.ko ${plan[index]} || fail "${plan[index]}"
	echo "${plan[index]}:$(</sys/kernel/debug/ibcm_compare)" >>"$OUT/figures"
	busybox rmmod ibcm_compare
done
