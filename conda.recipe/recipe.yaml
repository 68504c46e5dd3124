context:
  version: "0.1.0"

recipe:
  name: celltally
  version: ${{ version }}

# A conda-forge feedstock names a released archive here, by `url` and `sha256`.
source:
  path: ..

build:
  number: 0

outputs:
  - package:
      name: celltally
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
        - pybind11 >=3
        - scikit-build-core >=0.11
      run:
        - python
        - anndata >=0.12.7
        - charset-normalizer >=3.4
        - h5py >=3.10
        - jinja2 >=3.1.2
        - lazy-loader >=0.4
        - matplotlib-base >=3.8
        - natsort >=8
        - numpy >=1.26
        - pandas >=2.2
        - pillow >=10
        - psutil >=5.9
        - pyarrow >=16.1
        - python-calamine >=0.6
        - python-isal >=1.6
        - hdf5plugin >=4.4
        - scipy >=1.15
        - statsmodels >=0.14
        - threadpoolctl >=3.2
        - tqdm >=4.66
        - xlsxwriter >=3.1
        # for `celltally serve`
        - flask >=3.1
        - waitress >=3
    tests:
      - python:
          imports: [celltally._core]
          pip_check: true
      - script: celltally demo --out demo

  - package:
      name: r-celltally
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
  summary: Cell type fractions in bulk RNA-seq, from a labelled single-cell reference
  license: MIT
  license_file: LICENSE
