# `make scan`. Every check that is not listed here passes.
file: [template.yaml]
framework: [cloudformation]
skip-download: true
compact: true
quiet: true
skip-check:
  # Access logs would need a third bucket. The ledger records each upload, and CloudTrail can record the rest.
  - CKV_AWS_18
  # The work bucket is not versioned: it holds copies of partner data, which should be gone once they are deleted.
  - CKV_AWS_21
  # The queues use SQS's own encryption, which this check does not recognise. tests/template holds them to it.
  - CKV_AWS_27
  # Reserved concurrency would use up the attempts of healthy messages, and fails to deploy in a new account.
  - CKV_AWS_115
  # Only the finish function is ever invoked asynchronously, and it has a dead-letter queue.
  - CKV_AWS_116
  # A VPC adds the bill for a NAT gateway or endpoints, so the functions are in one only if SubnetIds is set.
  - CKV_AWS_117
  # Tables, variables and logs are encrypted with AWS's keys. The last two hold neither records nor secrets, and
  # a key of the stack's own would be deleted with it, leaving the retained results table unreadable.
  - CKV_AWS_119
  - CKV_AWS_158
  - CKV_AWS_173
  # The console's session key is a secret under AWS's key. Only the console's role is given it.
  - CKV_AWS_149
  # The console's API keeps no access log. The ledger records each decision, with the person who made it.
  - CKV_AWS_95
