"""The page on which an inventory's signs are checked and corrected."""
