version: v2
lint:
  use: [STANDARD, COMMENTS]
  # The folder is the Python package, signsight_proto; the protocol's package is signsight.v1.
  except: [PACKAGE_DIRECTORY_MATCH]
