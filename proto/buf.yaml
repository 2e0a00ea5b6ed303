version: v2
lint:
  use: [STANDARD, COMMENTS]
  # Google's API conventions have Get and Create return the resource itself.
  except: [RPC_REQUEST_RESPONSE_UNIQUE, RPC_RESPONSE_STANDARD_NAME]
  # One import gives a program every part of a spec.
  ignore_only:
    IMPORT_NO_PUBLIC: [discern/v1/spec.proto]
