context:
  version: "0.1.0"

recipe:
  name: celltally
  version: ${{ version }}

build:
  number: 0

outputs:
  # No build of this for Python 3.14 was found on conda-forge, so its makers' wheel is repackaged.
  - package:
      name: python-calamine
      version: "0.12.0"
    build:
      script:
        content: ${{ PYTHON }} -m pip install python-calamine==0.12.0 --no-deps --only-binary=python-calamine
        env:
          PIP_NO_INDEX: "false"
      dynamic_linking:
        binary_relocation: false
    requirements:
      host: [python, pip]
      run: [python]
    about:
      summary: Reads Excel workbooks
      license: MIT

  - package:
      name: celltally
    # A conda-forge feedstock names a released archive here, by `url` and `sha256`.
    source:
      path: ..
    build:
      script: ${{ PYTHON }} -m pip install . --no-deps --no-build-isolation
      python:
        entry_points:
          - celltally = celltally.__main__:run
    requirements:
      build:
        - ${{ compiler("cxx") }}
        - ${{ stdlib("c") }}
        - cmake >=3.24
        - ninja
      host:
        - python
        - pip
        - eigen >=3.4
        - pybind11 >=3.1
        - scikit-build-core >=1.1
      run:
        - python
        - anndata >=0.13
        - charset-normalizer >=3.5
        - h5py >=3.16
        - jinja2 >=3.1.6
        - lazy-loader >=0.6
        - matplotlib-base >=3.11
        - natsort >=8.4
        - numpy >=2.5
        - pandas >=3.0
        - pillow >=12.3
        - psutil >=7.2
        - pyarrow >=24
        - python-calamine >=0.12
        - python-isal >=1.8
        - hdf5plugin >=6
        - scipy >=1.18
        - statsmodels >=0.14.6
        - threadpoolctl >=3.7
        - tqdm >=4.70
        - xlsxwriter >=3.2.9
        # for `celltally serve`
        - flask >=3.1.3
        - waitress >=3.0.2
    tests:
      - python:
          imports: [celltally._core]
          pip_check: false # conda-forge's python-isal 1.8 tells pip that its version is 0.0.0
      - script: celltally demo --out demo
    about:
      license_file: LICENSE

  - package:
      name: r-celltally
    source:
      path: ..
    build:
      noarch: generic
      script: R CMD INSTALL r-wrapper
    requirements:
      host:
        - r-base
        - r-ggplot2 >=3.5
        - r-matrix
        - r-reticulate >=1.41
        - r-rlang >=1.0
      run:
        - celltally ==${{ version }}
        - r-base
        - r-ggplot2 >=3.5
        - r-matrix
        - r-reticulate >=1.41
        - r-rlang >=1.0
    tests:
      - script: Rscript -e "library(celltally); stopifnot(has_engine()); example(deconvolve)"
    about:
      license_file: LICENSE

about:
  summary: Cell type fractions in bulk RNA-seq, from a labelled single-cell reference
  license: MIT
