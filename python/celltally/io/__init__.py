"""Files and foreign objects in, labelled arrays out.

`cells` builds on `bulk`, that on `r`, and all of them on `tables`; `output` writes.
"""
