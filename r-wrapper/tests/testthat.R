testthat::test_check("celltally")
