PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test check weights

# The demo needs only the light install.
$(VENV)/.light: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.full: $(VENV)/.light
	$(BIN)/pip install --quiet --editable ".[train,objects,cluster,dev]"
	touch $@

# Sample footage from the wheel of imageio 2.9.0 (BSD 2-clause, © the imageio developers).
demo/cockatoo.mp4: | $(VENV)/.light
	$(BIN)/pip download --quiet --no-deps --only-binary :all: --dest demo/wheel imageio==2.9.0
	$(BIN)/python -m zipfile --extract demo/wheel/imageio-2.9.0-py3-none-any.whl demo/wheel
	mv demo/wheel/imageio/resources/images/cockatoo.mp4 $@
	rm -r demo/wheel

demo: $(VENV)/.light demo/cockatoo.mp4
	$(BIN)/gazecast predict demo/cockatoo.mp4 --overwrite \
		--overlay demo/overlay.mp4 --maps demo/maps.npy --track demo/track.csv
	@echo "Play demo/overlay.mp4. Footage: imageio's cockatoo.mp4, © the imageio developers, BSD 2-clause."

test: $(VENV)/.full
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadfile

check: $(VENV)/.full
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

weights: $(VENV)/.full
	PATH="$(abspath $(BIN)):$$PATH" weights/rebuild.sh "$(GAZE)" src/gazecast/models
