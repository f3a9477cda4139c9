PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --only-binary :all:
# One release, so that a CPU build of it which pip is pointed to, or finds installed, is preferred to a newer CUDA one.
TORCH ?= torch==2.13.0

.PHONY: demo test test-deep lint bench reproduce weights data

demo: .venv/product
	$(BIN)/regioncli refine sample_data/photos/images sample_data/photos/masks -o out/photos \
		--truth sample_data/photos/truth --cutout out/cutouts --report out/review.html
	$(BIN)/regioncli resegment-labels sample_data/images sample_data/labels -o out/labels
	$(BIN)/regioncli track-roi sample_data/clip/frames sample_data/clip/first.png -o out/clip --overlay out/clip.mp4
	@$(BIN)/regioncli evaluate out/photos sample_data/photos/truth
	@echo "Open out/review.html, out/cutouts and out/clip.mp4."

test: .venv/tools
	$(BIN)/pytest --numprocesses auto

test-deep: .venv/deep
	$(BIN)/pytest --numprocesses auto tests/adaptive/test_deep.py tests/adaptive/test_networks.py tests/learning

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: data .venv/tools
	$(BIN)/python -m benchmarks.accuracy "$(DATA)"
	$(BIN)/python -m benchmarks.refine "$(DATA)"
	$(BIN)/python -m benchmarks.track "$(DATA)"

reproduce: data .venv/tools
	$(BIN)/python -m benchmarks.reproduce "$(DATA)"

weights: data .venv/deep
	$(INSTALL) --editable '.[train]'
	$(BIN)/python -m training "$(DATA)" --out out/weights
	$(BIN)/python -m training.merging "$(DATA)" --out out/weights

data:
	@test -d "$(DATA)" || { echo "Give the data folder (see docs/benchmarks.md): make $(MAKECMDGOALS) DATA=..."; exit 2; }

.venv/product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/tools: .venv/product
	$(INSTALL) --editable '.[test]'
	touch $@

.venv/deep: .venv/tools
	$(INSTALL) $(TORCH) --editable '.[test-deep]'
	touch $@
