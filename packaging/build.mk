# `make install`, `make uninstall` and `make dist`. The program holds its model and its font.
PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/.*NN_VERSION "\(.*\)"/\1/p' src/base/version.h)
DIST ?= $(BUILD)/dist

INSTALLED_PROGRAM = $(DESTDIR)$(PREFIX)/bin/nn
INSTALLED_MANUAL = $(DESTDIR)$(PREFIX)/share/man/man1/nn.1
INSTALLED_COMPLETION = $(DESTDIR)$(PREFIX)/share/bash-completion/completions/nn
INSTALLED_DOCS = $(DESTDIR)$(PREFIX)/share/doc/nn

.PHONY: install uninstall dist
$(BUILD)/nn.1: $(PROGRAM) packaging/manual.sh packaging/nn.1.in
	packaging/manual.sh $(abspath $(PROGRAM)) > $@.tmp
	@mv $@.tmp $@

install: $(PROGRAM) $(BUILD)/nn.1
	install -D $(PROGRAM) '$(INSTALLED_PROGRAM)'
	install -D -m 644 $(BUILD)/nn.1 '$(INSTALLED_MANUAL)'
	install -D -m 644 packaging/completion.bash '$(INSTALLED_COMPLETION)'
	install -D -m 644 -t '$(INSTALLED_DOCS)' $(wildcard docs/*.md)

uninstall:
	rm -f '$(INSTALLED_PROGRAM)' '$(INSTALLED_MANUAL)' '$(INSTALLED_COMPLETION)'
	rm -rf '$(INSTALLED_DOCS)'

dist: $(PROGRAM) $(BUILD)/nn.1
	rm -rf $(BUILD)/staged
	@$(MAKE) --no-print-directory install DESTDIR=$(abspath $(BUILD)/staged) PREFIX=/usr
	packaging/dist.sh $(BUILD)/staged $(VERSION) '$(DIST)'
