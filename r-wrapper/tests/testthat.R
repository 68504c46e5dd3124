testthat::test_check("celltally", stop_on_warning = TRUE)
