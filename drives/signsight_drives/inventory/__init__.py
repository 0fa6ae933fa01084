"""Every drive's signs in one GeoPackage: one feature for each physical sign."""
