"""Any timm model, on images that stream from a folder for each class."""
