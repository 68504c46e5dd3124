# The linters that CI runs, taken from the active environment. Turn on with `pre-commit install`.
# Without R, set SKIP=lintr.
repos:
  - repo: local
    hooks:
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: system
        types_or: [python, pyi]
      - id: ruff-check
        name: ruff check
        entry: ruff check --force-exclude
        language: system
        types_or: [python, pyi]
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^python/|^pyproject\.toml$
        pass_filenames: false
      - id: lint-imports
        name: lint-imports
        entry: lint-imports
        language: system
        files: ^python/|^pyproject\.toml$
        pass_filenames: false
      - id: clang-format
        name: clang-format
        entry: clang-format -i
        language: system
        types: [c++]
      - id: lintr
        name: lintr
        entry: Rscript .ci/lint.R
        language: system
        files: \.(R|Rmd)$
        pass_filenames: false
