# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# T=SUITE or T=SUITE/CASE selects tests; see Documentation/testing.md.

.PHONY: test soak demo lint coverage explore bench compare platforms

test:
	@./run $(T:%='%')

soak:
	@./run --soak $(T:%='%')

# A TREE may be named from the top of the checkout.
platforms:
	@TREE='$(if $(TREE),$(shell cd .. && realpath -m $(TREE)))' \
		./run $(if $(T),$(T:%='%'),platforms$(if $(TREE),-tree))

demo lint:
	@lab/$@

coverage:
	@faults/coverage $(T:%='%')

explore:
	@explore/explore $(T)

bench:
	@bench/run $(T)

compare:
	@compare/run $(T)
