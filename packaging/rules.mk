# Installing and packaging. The Makefile includes this.
PREFIX ?= /usr/local
DESTDIR ?=

.PHONY: install uninstall package test-package test-deploy

install: all
	packaging/install "$(BUILD)/weir" "$(PREFIX)" "$(DESTDIR)"

uninstall:
	packaging/install --remove "$(PREFIX)" "$(DESTDIR)"

package: all
	@tools/need package
	packaging/build-deb "$(BUILD)"

test-package: package build/venv/ready
	@tools/need test-package
	WEIR_BINARY=$(abspath $(BUILD))/weir build/venv/bin/pytest -q tests/shipping/test_package.py

test-deploy: all build/deploy-venv/ready
	WEIR_BINARY=$(abspath $(BUILD))/weir build/deploy-venv/bin/pytest -q tests/shipping/test_deploy.py

build/deploy-venv/ready: tests/shipping/requirements.txt | build/venv/ready
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	@touch $@
