"""What the families share on the way from coded levels to a study's runs."""
