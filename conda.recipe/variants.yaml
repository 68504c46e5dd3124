# For a build from a clone. On conda-forge, its global pins take the place of this file.
python: ["3.14"]
r_base: ["4.5"]
c_stdlib:
  - if: linux
    then: sysroot
  - if: osx
    then: macosx_deployment_target
  - if: win
    then: vs
c_stdlib_version:
  - if: linux
    then: "2.17"
  - if: osx
    then: "11.0"
