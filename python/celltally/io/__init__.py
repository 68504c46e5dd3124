"""Files and foreign objects in, labelled arrays out."""
