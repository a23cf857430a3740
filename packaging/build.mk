# `make install`, `make uninstall` and `make dist`. The program holds its model and its font.
PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/.*NN_VERSION "\(.*\)"/\1/p' src/base/version.h)
DIST ?= $(BUILD)/dist

INSTALLED_PROGRAM = $(DESTDIR)$(PREFIX)/bin/nn
INSTALLED_MANUAL = $(DESTDIR)$(PREFIX)/share/man/man1/nn.1
INSTALLED_COMPLETION = $(DESTDIR)$(PREFIX)/share/bash-completion/completions/nn
INSTALLED_DOCS = $(DESTDIR)$(PREFIX)/share/doc/nn
INSTALLED_LIB = $(DESTDIR)$(PREFIX)/lib
INSTALLED_INCLUDE = $(DESTDIR)$(PREFIX)/include

.PHONY: install uninstall dist
$(BUILD)/nn.1: $(PROGRAM) packaging/manual.sh packaging/nn.1.in
	packaging/manual.sh $(abspath $(PROGRAM)) > $@.tmp
	@mv $@.tmp $@

$(BUILD)/nn.pc: packaging/nn.pc.in src/base/version.h
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/' $< > $@

install: all $(BUILD)/nn.1 $(BUILD)/nn.pc
	install -D $(PROGRAM) '$(INSTALLED_PROGRAM)'
	install -D -m 644 $(BUILD)/nn.1 '$(INSTALLED_MANUAL)'
	install -D -m 644 packaging/completion.bash '$(INSTALLED_COMPLETION)'
	install -D -m 644 -t '$(INSTALLED_DOCS)' $(wildcard docs/*.md)
	install -D -m 644 src/api/nn.h '$(INSTALLED_INCLUDE)/nn.h'
	install -D -m 644 src/api/darknet/darknet.h '$(INSTALLED_INCLUDE)/nn/darknet.h'
	install -D -m 644 $(BUILD)/nn.pc '$(INSTALLED_LIB)/pkgconfig/nn.pc'
	for library in $(LIBRARIES); do name=$${library##*/}; \
	    install -m 644 $$library '$(INSTALLED_LIB)'/$$name.$(ABI_VERSION) && \
	    ln -sf $$name.$(ABI_VERSION) '$(INSTALLED_LIB)'/$$name || exit 1; done
	if [ -z '$(DESTDIR)' ] && [ "$$(id -u)" = 0 ]; then ldconfig; fi

uninstall:
	rm -f '$(INSTALLED_PROGRAM)' '$(INSTALLED_MANUAL)' '$(INSTALLED_COMPLETION)'
	rm -f $(foreach name,$(notdir $(LIBRARIES)),'$(INSTALLED_LIB)/$(name)' \
	    '$(INSTALLED_LIB)/$(name).$(ABI_VERSION)')
	rm -f '$(INSTALLED_LIB)/pkgconfig/nn.pc' '$(INSTALLED_INCLUDE)/nn.h' '$(INSTALLED_INCLUDE)/nn/darknet.h'
	rm -rf '$(INSTALLED_DOCS)'

dist: all $(BUILD)/nn.1
	rm -rf $(BUILD)/staged
	@$(MAKE) --no-print-directory install DESTDIR=$(abspath $(BUILD)/staged) PREFIX=/usr
	packaging/dist.sh $(BUILD)/staged $(VERSION) '$(DIST)'
