PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test test-domains

demo: .venv/.product
	$(BIN)/actsearch search --name demo --recipe demo --strategy ppo --units 2 --trials 100
	@echo
	@echo "That was scikit-learn's digits. To search on CIFAR-10 (a 162 MB download, or add --data DIR):"
	@echo "  $(BIN)/actsearch search --name cifar --recipe quick --trials 64"

test: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n 2 --dist worksteal

# timm needs torchvision, and with it another build of torch, so these tests have their own place.
test-domains: .venv-domains/.tools
	.venv-domains/bin/pytest -q tests/domains

.venv-domains/.tools: pyproject.toml constraints-domains.txt
	$(PYTHON) -m venv .venv-domains
	.venv-domains/bin/python -m pip install --quiet --no-compile --constraint constraints-domains.txt \
		--editable '.[imagenet,translation,postgresql]' hypothesis pytest transformers
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.tools: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ .venv/.product
