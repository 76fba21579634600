# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# make [KDIR=/lib/modules/VERSION/build] builds ib_cm.ko. README.md has the other targets.

KDIR ?= /lib/modules/$(shell uname -r)/build
TEST_TARGETS := demo test soak lint explore coverage bench compare platforms

.PHONY: all clean install uninstall deb rpm $(TEST_TARGETS)

all:
	@test -e $(KDIR)/Makefile || { echo "error: no kernel headers in $(KDIR):" \
		"install them, or name them with KDIR=" >&2; exit 1; }
	$(MAKE) -C $(KDIR) M=$(CURDIR) modules
	@sh scripts/crcs verify $(KDIR)/Module.symvers Module.symvers || { rm ib_cm.ko; exit 1; }

clean:
	$(MAKE) -C $(KDIR) M=$(CURDIR) clean

# These take PREFIX, DESTDIR, SIGN_KEY and SIGN_CERT: see Documentation/install.md.
install: all
	@packaging/install module $(KDIR)
	@packaging/install rest

uninstall:
	@packaging/install undo

deb rpm:
	@packaging/make-$@

$(TEST_TARGETS):
	@$(MAKE) --no-print-directory -C tests $@
