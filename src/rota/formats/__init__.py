"""Other systems' job files, as native ones. Nothing past this package knows about them."""
