AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: bucketload - every record of a file in S3 goes into DynamoDB, or onto a reject list.

# The linter tries empty defaults, such as ConsoleSecretArn's, as ARNs and ids, although a condition leaves them unused.
Metadata: {cfn-lint: {config: {ignore_checks: [W1030, W1033]}}}

Parameters:
  Stage:
    Type: String
    Default: dev
    AllowedPattern: "[A-Za-z0-9_-]+"
    Description: What `bucketload.stage()` returns in feeds.py.
  NotificationEmail:
    Type: String
    Default: ""
    AllowedPattern: "([^@\\s]+@[^@\\s]+)?"
    Description: Gets each job's report, and the alarms, once it has confirmed both subscriptions.
  ExistingTableArns:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:dynamodb:[a-z0-9-]+:[0-9]{12}:table/[A-Za-z0-9_.-]+)?"
    ConstraintDescription: must be whole table ARNs, without wildcards.
    Description: The tables that feeds may write to.
  ScannableTableArns:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:dynamodb:[a-z0-9-]+:[0-9]{12}:table/[A-Za-z0-9_.-]+)?"
    ConstraintDescription: must be whole table ARNs, without wildcards.
    Description: Those of ExistingTableArns that a snapshot may scan, where that is cheaper than reading by key.
  ExistingBucket:
    Type: String
    Default: ""
    AllowedPattern: "[a-z0-9.-]*"
    Description: A bucket to watch in place of the stack's own inbox. Its owner must turn on EventBridge notifications.
  WatchedPrefix:
    Type: String
    Default: ""
    AllowedPattern: "([^/*?][^*?]*)?"
    Description: The part of the bucket that is watched and may be read.
  IgnoredObjects:
    Type: CommaDelimitedList
    Default: ""
    Description: Shell patterns for whole object keys that start no job, such as *.md5,archive/*.
  PartnerPrefix:
    Type: String
    Default: partners/
    AllowedPattern: "([^/*?${}]+/)+"
    ConstraintDescription: must be one or more folders, each with a / at its end, and without wildcards.
    Description: What stands in front of the partners' folders, for the policy PartnerPolicyArn.
  SecretArns:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "(arn:.+)?"
    ConstraintDescription: must be ARNs, not names or ids.
    Description: Secrets that handlers may read.
  ExtraPolicyArns:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "(arn:.+)?"
    ConstraintDescription: must be ARNs, not names or ids.
    Description: Managed policies for whatever else handlers call.
  KmsKeyArns:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "(arn:.+)?"
    ConstraintDescription: must be ARNs, not names or ids.
    Description: Customer-managed keys that encrypt an existing bucket, table or secret.
  # The two lists of ids are strings, so that a rule can test them.
  SubnetIds:
    Type: String
    Default: ""
    AllowedPattern: "(subnet-[0-9a-f]+(,subnet-[0-9a-f]+){0,15})?"
    ConstraintDescription: must be up to 16 subnet ids, with commas and no spaces between them.
    Description: Private subnets for all functions. They need a NAT gateway or VPC endpoints. Without them, no VPC is used.
  SecurityGroupIds:
    Type: String
    Default: ""
    AllowedPattern: "(sg-[0-9a-f]+(,sg-[0-9a-f]+){0,4})?"
    ConstraintDescription: must be up to 5 security group ids, with commas and no spaces between them.
    Description: The functions' security groups in those subnets. They must allow outbound HTTPS.
  PermissionsBoundaryArn:
    Type: String
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:iam::([0-9]{12}|aws):policy/[^\\s*]+)?"
    ConstraintDescription: must be the whole ARN of a managed policy.
    Description: The permissions boundary of every role in the stack.
  Architecture:
    Type: String
    Default: arm64
    AllowedValues: [arm64, x86_64]
    Description: Set it under global.parameters in samconfig.toml, which both `sam build` and `sam deploy` read.
  MaxWorkers:
    Type: Number
    Default: 6
    MinValue: 2
    MaxValue: 1000
    Description: Processor functions that run at once, over all jobs. A new account can run only 10 functions in all.
  MaxAttempts:
    Type: Number
    Default: 10
    MinValue: 1
    MaxValue: 20
    Description: Attempts at a chunk before its task fails.
  RetryDelaySeconds:
    Type: Number
    Default: 5
    MinValue: 1
    MaxValue: 900
    Description: The delay after a chunk's first failed attempt. It doubles with each further one.
  ProcessorTimeoutSeconds:
    Type: Number
    Default: 160
    MinValue: 3
    MaxValue: 900
    Description: One call of a handler has to fit in this, with up to 8 s to spare. A chunk does not.
  ProcessorMemoryMb:
    Type: Number
    Default: 1024
    MinValue: 256
    MaxValue: 10240
    Description: A worker's memory, and with it its share of a core. 1,769 is one core.
  MaxCostPerFile:
    Type: Number
    Default: 25
    MinValue: 0
    Description: US dollars. A file that is estimated above it is refused, and a job that spends more is stopped.
  BatchSize:
    Type: Number
    Default: 1
    MinValue: 1
    MaxValue: 10
    Description: Messages, and so chunks, for one invocation of the processor.
  ResultsWarmWriteUnits:
    Type: String
    Default: "0"
    AllowedPattern: "0|[4-9][0-9]{3}|[1-9][0-9]{4,}"
    ConstraintDescription: must be 0, or a whole number from 4000, which is what a new table takes anyway.
    Description: Warms the results table to this many write units a second. AWS charges for it, and it can never be lowered.
  ResultsMaxWriteUnits:
    Type: Number
    Default: 0
    MinValue: 0
    Description: A ceiling for the results table, in write units a second. 0 is none.
  ResultsStream:
    Type: String
    Default: NONE
    AllowedValues: [NONE, KEYS_ONLY, NEW_IMAGE, OLD_IMAGE, NEW_AND_OLD_IMAGES]
    Description: What the results table's stream holds of each changed item. NONE is no stream.
  InboxDays:
    Type: String
    Default: "0"
    AllowedPattern: "0|1[5-9]|[2-9][0-9]|[1-9][0-9]{2,3}"
    ConstraintDescription: must be 0, or a whole number from 15 to 9999, since a retry may read the file for 14 days.
    Description: Days after which an upload expires. Its noncurrent version stays as long again. 0 keeps uploads for good.
  HistoryDays:
    Type: String
    Default: "45"
    AllowedPattern: "[7-9]|[1-8][0-9]|90"
    ConstraintDescription: must be a whole number from 7 to 90, which is how long a job is kept.
    Description: Days for which differences are kept. Fewer than 45 shorten the time for `undo`, and for `retry` after a review.
  RequireTls:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: The buckets refuse plain HTTP. Turn it off only for an emulator.
  ConsoleIssuer:
    Type: String
    Default: ""
    AllowedPattern: "(https://[^\\s?#]+|http://127\\.0\\.0\\.1:[0-9]+)?"
    ConstraintDescription: must be an https address, exactly as the provider gives its issuer.
    Description: The OpenID Connect provider that people sign in to the console with. Without it, there is no console.
  ConsoleClientId:
    Type: String
    Default: ""
    Description: The console's client id at that provider.
  ConsoleSecretArn:
    Type: String
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:secretsmanager:[a-z0-9-]+:[0-9]{12}:secret:[A-Za-z0-9/_+=.@-]+)?"
    ConstraintDescription: must be the whole ARN of a secret, without wildcards.
    Description: A secret whose whole text is the console's client secret.
  # The two lists are strings, so that a rule can test them. Lambda takes 4 KB of environment variables in all.
  ConsoleViewers:
    Type: String
    Default: ""
    MaxLength: 1000
    Description: Email addresses or groups, with commas between them, that may look at the console.
  ConsoleApprovers:
    Type: String
    Default: ""
    MaxLength: 1000
    Description: Email addresses or groups, with commas between them, that may also decide.

Rules:
  ConsoleNeedsAllItsParameters:
    RuleCondition: !Or
      - !Not [!Equals [!Ref ConsoleIssuer, ""]]
      - !Not [!Equals [!Ref ConsoleClientId, ""]]
      - !Not [!Equals [!Ref ConsoleSecretArn, ""]]
      - !Not [!Equals [!Ref ConsoleViewers, ""]]
      - !Not [!Equals [!Ref ConsoleApprovers, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref ConsoleIssuer, ""]]
        AssertDescription: The console needs ConsoleIssuer. Set it, or empty all of the Console parameters.
      - Assert: !Not [!Equals [!Ref ConsoleClientId, ""]]
        AssertDescription: The console needs ConsoleClientId. Set it, or empty all of the Console parameters.
      - Assert: !Not [!Equals [!Ref ConsoleSecretArn, ""]]
        AssertDescription: The console needs ConsoleSecretArn. Set it, or empty all of the Console parameters.
      - Assert: !Or [!Not [!Equals [!Ref ConsoleViewers, ""]], !Not [!Equals [!Ref ConsoleApprovers, ""]]]
        AssertDescription: The console would let nobody in. Set ConsoleViewers or ConsoleApprovers.
  VpcNeedsBothItsParameters:
    RuleCondition: !Or [!Not [!Equals [!Ref SubnetIds, ""]], !Not [!Equals [!Ref SecurityGroupIds, ""]]]
    Assertions:
      - Assert: !Not [!Equals [!Ref SubnetIds, ""]]
        AssertDescription: SecurityGroupIds needs SubnetIds. Set both, or empty both.
      - Assert: !Not [!Equals [!Ref SecurityGroupIds, ""]]
        AssertDescription: SubnetIds needs SecurityGroupIds. Set both, or empty both.
  InboxDaysNeedsOwnInbox:
    RuleCondition: !Not [!Equals [!Ref ExistingBucket, ""]]
    Assertions:
      - Assert: !Equals [!Ref InboxDays, "0"]
        AssertDescription: InboxDays cannot be used with ExistingBucket. Give that bucket a lifecycle rule of its own.

Conditions:
  UploadsExpire: !Not [!Equals [!Ref InboxDays, "0"]]
  OwnInbox: !Equals [!Ref ExistingBucket, ""]
  TlsOnly: !Equals [!Ref RequireTls, "true"]
  HasEmail: !Not [!Equals [!Ref NotificationEmail, ""]]
  Warmed: !Not [!Equals [!Ref ResultsWarmWriteUnits, "0"]]
  Capped: !Not [!Equals [!Ref ResultsMaxWriteUnits, "0"]]
  HasPrefix: !Not [!Equals [!Ref WatchedPrefix, ""]]
  HasScannableTables: !Not [!Equals [!Select [0, !Ref ScannableTableArns], ""]]
  HasTables: !Not [!Equals [!Select [0, !Ref ExistingTableArns], ""]]
  HasSecrets: !Not [!Equals [!Select [0, !Ref SecretArns], ""]]
  HasPolicies: !Not [!Equals [!Select [0, !Ref ExtraPolicyArns], ""]]
  HasKeys: !Not [!Equals [!Select [0, !Ref KmsKeyArns], ""]]
  HasConsole: !Not [!Equals [!Ref ConsoleIssuer, ""]]
  InVpc: !Not [!Equals [!Ref SubnetIds, ""]]
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundaryArn, ""]]
  HasStream: !Not [!Equals [!Ref ResultsStream, NONE]]

Globals:
  Function:
    CodeUri: src/
    Runtime: python3.13
    Architectures: [!Ref Architecture]
    VpcConfig: !If
      - InVpc
      - {SubnetIds: !Split [",", !Ref SubnetIds], SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]}
      - !Ref AWS::NoValue
    Environment:
      Variables:
        POWERTOOLS_SERVICE_NAME: !Ref AWS::StackName
        # By default, each thread keeps the memory that it once took to parse a large item. With these two settings
        # of glibc all threads share one heap, and a freed block of 1 MB or more goes back to the system.
        MALLOC_ARENA_MAX: "1"
        MALLOC_MMAP_THRESHOLD_: "1048576"
        STAGE: !Ref Stage
        EXISTING_BUCKET: !Ref ExistingBucket
        EXISTING_TABLE_ARNS: !Join [",", !Ref ExistingTableArns]
        SCANNABLE_TABLE_ARNS: !Join [",", !Ref ScannableTableArns]
        IGNORED_OBJECTS: !Join [",", !Ref IgnoredObjects]
        LEDGER_TABLE: !Ref LedgerTable
        RESULTS_TABLE: !Ref ResultsTable
        WORK_BUCKET: !Ref WorkBucket
        TASK_QUEUE_URL: !Ref TaskQueue
        UNDELIVERED_QUEUE_URL: !Ref UndeliveredQueue
        REPORT_TOPIC_ARN: !Ref ReportTopic
        EMAIL_TOPIC_ARN: !Ref EmailTopic
        ALARM_TOPIC_ARN: !Ref AlarmTopic
        CONSOLE_URL: !If [HasConsole, !GetAtt ConsoleApi.ApiEndpoint, ""]
        ARCHITECTURE: !Ref Architecture
        PROCESSOR_MEMORY_MB: !Ref ProcessorMemoryMb
        MAX_COST_PER_FILE: !Ref MaxCostPerFile
        INBOX_DAYS: !Ref InboxDays
        HISTORY_DAYS: !Ref HistoryDays
        MAX_WORKERS: !Ref MaxWorkers
        MAX_ATTEMPTS: !Ref MaxAttempts
        RETRY_DELAY_SECONDS: !Ref RetryDelaySeconds
        # Not deployed. `sam local invoke --env-vars` can only set a variable that is named here.
        AWS_ENDPOINT_URL: !Ref AWS::NoValue

Resources:
  # ---- Storage

  InboxBucket:
    Type: AWS::S3::Bucket
    Condition: OwnInbox
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      PublicAccessBlockConfiguration:
        {BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true}
      BucketEncryption:
        ServerSideEncryptionConfiguration: [{ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}}]
      LifecycleConfiguration:
        Rules:
          - {Id: unfinished-uploads, AbortIncompleteMultipartUpload: {DaysAfterInitiation: 7}, Status: Enabled}
          # An overwritten upload is a noncurrent version, and has to stay as long as any other.
          - !If
            - UploadsExpire
            - Id: uploads
              ExpirationInDays: !Ref InboxDays
              NoncurrentVersionExpiration: {NoncurrentDays: !Ref InboxDays}
              Status: Enabled
            - !Ref AWS::NoValue
          - !If [UploadsExpire, {Id: delete-markers, ExpiredObjectDeleteMarker: true, Status: Enabled}, !Ref AWS::NoValue]
      VersioningConfiguration: {Status: Enabled}
      NotificationConfiguration:
        EventBridgeConfiguration: {EventBridgeEnabled: true}

  # RequireTls changes what the two bucket policies say, and never removes them. A retained policy would stay in force,
  # and could not be created a second time.
  InboxBucketPolicy:
    Type: AWS::S3::BucketPolicy
    Condition: OwnInbox
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref InboxBucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt InboxBucket.Arn, !Sub "${InboxBucket.Arn}/*"]
            Condition: !If [TlsOnly, {Bool: {"aws:SecureTransport": "false"}}, {NumericLessThan: {"s3:TlsVersion": "1.2"}}]

  # Kept, since CloudFormation cannot delete a bucket that is not empty. Its rules leave only the snapshots' indexes.
  WorkBucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      PublicAccessBlockConfiguration:
        {BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true}
      BucketEncryption:
        ServerSideEncryptionConfiguration: [{ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}}]
      LifecycleConfiguration:
        Rules:
          - {Id: staged, Prefix: staged/, ExpirationInDays: 30, Status: Enabled}
          - {Id: amendments, Prefix: amendments/, ExpirationInDays: 30, Status: Enabled}
          - {Id: previews, Prefix: previews/, ExpirationInDays: 1, Status: Enabled}
          - {Id: downloads, Prefix: downloads/, ExpirationInDays: 1, AbortIncompleteMultipartUpload: {DaysAfterInitiation: 1}, Status: Enabled}
          - {Id: changes, Prefix: changes/, ExpirationInDays: !Ref HistoryDays, Status: Enabled}
          - {Id: rejects, Prefix: rejects/, ExpirationInDays: 90, Status: Enabled}
          - {Id: unfinished-uploads, AbortIncompleteMultipartUpload: {DaysAfterInitiation: 7}, Status: Enabled}

  WorkBucketPolicy:
    Type: AWS::S3::BucketPolicy
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref WorkBucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt WorkBucket.Arn, !Sub "${WorkBucket.Arn}/*"]
            Condition: !If [TlsOnly, {Bool: {"aws:SecureTransport": "false"}}, {NumericLessThan: {"s3:TlsVersion": "1.2"}}]

  # This bucket sends no events, so a receipt cannot start a job.
  ReceiptsBucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      PublicAccessBlockConfiguration:
        {BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true}
      BucketEncryption:
        ServerSideEncryptionConfiguration: [{ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}}]
      LifecycleConfiguration:
        Rules:
          - {Id: receipts, ExpirationInDays: 90, Status: Enabled}
          - {Id: unfinished-uploads, AbortIncompleteMultipartUpload: {DaysAfterInitiation: 7}, Status: Enabled}

  ReceiptsBucketPolicy:
    Type: AWS::S3::BucketPolicy
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref ReceiptsBucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt ReceiptsBucket.Arn, !Sub "${ReceiptsBucket.Arn}/*"]
            Condition: !If [TlsOnly, {Bool: {"aws:SecureTransport": "false"}}, {NumericLessThan: {"s3:TlsVersion": "1.2"}}]

  ResultsTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: _pk, AttributeType: S}
        - {AttributeName: _sk, AttributeType: S}
      KeySchema:
        - {AttributeName: _pk, KeyType: HASH}
        - {AttributeName: _sk, KeyType: RANGE}
      WarmThroughput: !If [Warmed, {WriteUnitsPerSecond: !Ref ResultsWarmWriteUnits}, !Ref AWS::NoValue]
      OnDemandThroughput: !If [Capped, {MaxWriteRequestUnits: !Ref ResultsMaxWriteUnits}, !Ref AWS::NoValue]
      StreamSpecification: !If [HasStream, {StreamViewType: !Ref ResultsStream}, !Ref AWS::NoValue]

  # Kept with the items, since its tombstones are all that stops an old file from bringing deleted items back.
  LedgerTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: status, AttributeType: S}
        - {AttributeName: key, AttributeType: S}
        - {AttributeName: started, AttributeType: "N"}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: by-status
          KeySchema:
            - {AttributeName: status, KeyType: HASH}
            - {AttributeName: started, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: by-key
          KeySchema:
            - {AttributeName: key, KeyType: HASH}
            - {AttributeName: started, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}

  # ---- Queues. SQS's own encryption lets EventBridge and Step Functions in, which AWS's managed KMS key would not.

  TaskQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      # Above the longest function timeout, and six times the default one. A worker sets its own delays.
      VisibilityTimeout: 960
      MessageRetentionPeriod: 1209600
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn
        maxReceiveCount: !Ref MaxAttempts

  DeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      VisibilityTimeout: 180
      MessageRetentionPeriod: 1209600

  # Nothing reads this one. It keeps undeliverable events, and messages with no usable token, for an operator.
  UndeliveredQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  UndeliveredQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref UndeliveredQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt UndeliveredQueue.Arn
            Condition:
              ArnEquals:
                aws:SourceArn: [!GetAtt UploadRule.Arn, !GetAtt EndedRule.Arn, !GetAtt ReceiptRule.Arn]

  # ---- The flow: rule, state machine, functions

  UploadRule:
    Type: AWS::Events::Rule
    DependsOn: DistributedMapPolicy
    Properties:
      EventPattern:
        source: [aws.s3]
        detail-type: [Object Created]
        detail:
          bucket:
            name: [!If [OwnInbox, !Ref InboxBucket, !Ref ExistingBucket]]
          object: !If [HasPrefix, {key: [{prefix: !Ref WatchedPrefix}]}, !Ref AWS::NoValue]
      Targets:
        - Id: load
          Arn: !Ref StateMachine
          RoleArn: !GetAtt UploadRuleRole.Arn
          DeadLetterConfig: {Arn: !GetAtt UndeliveredQueue.Arn}

  StateMachine:
    Type: AWS::Serverless::StateMachine
    Properties:
      DefinitionUri: statemachine/load.asl.json
      DefinitionSubstitutions:
        Partition: !Ref AWS::Partition
        PlanFunction: !GetAtt PlanFunction.Arn
        FinishFunction: !GetAtt FinishFunction.Arn
        WorkBucket: !Ref WorkBucket
        LedgerTable: !Ref LedgerTable
        TaskQueueUrl: !Ref TaskQueue
      Role: !GetAtt StateMachineRole.Arn

  PlanFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: bucketload.functions.plan.handler
      MemorySize: 1769
      Timeout: 900
      # Parquet cannot be read as a stream, so the largest such file has to fit here.
      EphemeralStorage: {Size: 2560}
      Role: !GetAtt PlanRole.Arn
      LoggingConfig: {LogGroup: !Ref LogGroup}

  ProcessorFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: bucketload.functions.process.handler
      MemorySize: !Ref ProcessorMemoryMb
      Timeout: !Ref ProcessorTimeoutSeconds
      Role: !GetAtt ProcessorRole.Arn
      LoggingConfig: {LogGroup: !Ref LogGroup}
      Events:
        Tasks:
          Type: SQS
          Properties:
            Queue: !GetAtt TaskQueue.Arn
            BatchSize: !Ref BatchSize
            FunctionResponseTypes: [ReportBatchItemFailures]
            # Not reserved concurrency, which would use up the attempts of healthy messages.
            ScalingConfig: {MaximumConcurrency: !Ref MaxWorkers}

  DeadLetterFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: bucketload.functions.dead_letter.handler
      MemorySize: 512
      Timeout: 30
      Role: !GetAtt DeadLetterRole.Arn
      LoggingConfig: {LogGroup: !Ref LogGroup}
      Events:
        DeadLetters:
          Type: SQS
          Properties:
            Queue: !GetAtt DeadLetterQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: 2}

  FinishFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: bucketload.functions.finish.handler
      MemorySize: 512
      Timeout: 120
      Role: !GetAtt FinishRole.Arn
      DeadLetterQueue: {Type: SQS, TargetArn: !GetAtt UndeliveredQueue.Arn}
      LoggingConfig: {LogGroup: !Ref LogGroup}

  # A stop or a timeout cannot be caught within an execution, so its end comes to the same function as an event.
  EndedRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.states]
        detail-type: [Step Functions Execution Status Change]
        detail:
          stateMachineArn: [!Ref StateMachine]
          status: [FAILED, TIMED_OUT, ABORTED]
      Targets:
        - Id: finish
          Arn: !GetAtt FinishFunction.Arn
          DeadLetterConfig: {Arn: !GetAtt UndeliveredQueue.Arn}

  EndedRulePermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref FinishFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt EndedRule.Arn

  # One check for all feeds. It also lists them in the ledger, for `bucketload feeds`.
  LateFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: bucketload.functions.late.handler
      MemorySize: 512
      Timeout: 120
      Role: !GetAtt LateRole.Arn
      LoggingConfig: {LogGroup: !Ref LogGroup}

  LateRule:
    Type: AWS::Events::Rule
    Properties:
      ScheduleExpression: rate(5 minutes)
      Targets:
        - {Id: late, Arn: !GetAtt LateFunction.Arn}

  LateRulePermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref LateFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt LateRule.Arn

  # ---- Telling people

  # Whoever ends a job of a feed with receipts sends this function an event, be it a step or a command.
  ReceiptFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: bucketload.functions.receipt.handler
      # The rejects of one chunk can take hundreds of megabytes.
      MemorySize: 1769
      Timeout: 300
      Role: !GetAtt ReceiptRole.Arn
      Environment:
        Variables:
          RECEIPTS_BUCKET: !Ref ReceiptsBucket
      DeadLetterQueue: {Type: SQS, TargetArn: !GetAtt UndeliveredQueue.Arn}
      LoggingConfig: {LogGroup: !Ref LogGroup}

  ReceiptRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [bucketload]
        detail-type: [Receipt Due]
        detail:
          stack: [!Ref AWS::StackName]
      Targets:
        - Id: receipt
          Arn: !GetAtt ReceiptFunction.Arn
          DeadLetterConfig: {Arn: !GetAtt UndeliveredQueue.Arn}

  ReceiptRulePermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref ReceiptFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt ReceiptRule.Arn

  # CloudWatch cannot publish to a topic that is encrypted with AWS's managed key.
  TopicKey:
    Type: AWS::KMS::Key
    Properties:
      Description: !Sub Encrypts the topics of ${AWS::StackName}.
      EnableKeyRotation: true
      KeyPolicy:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:root"}
            Action: kms:*
            Resource: "*"
          - Effect: Allow
            Principal: {Service: cloudwatch.amazonaws.com}
            Action: [kms:Decrypt, kms:GenerateDataKey*]
            Resource: "*"

  ReportTopic:
    Type: AWS::SNS::Topic
    Properties:
      KmsMasterKeyId: !Ref TopicKey

  # This topic gets each report as text. SNS would drop the attributes of one message with both JSON and text.
  EmailTopic:
    Type: AWS::SNS::Topic
    Properties:
      KmsMasterKeyId: !Ref TopicKey

  AlarmTopic:
    Type: AWS::SNS::Topic
    Properties:
      KmsMasterKeyId: !Ref TopicKey

  AlarmTopicPolicy:
    Type: AWS::SNS::TopicPolicy
    Properties:
      Topics: [!Ref AlarmTopic]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: cloudwatch.amazonaws.com}
            Action: sns:Publish
            Resource: !Ref AlarmTopic
            Condition: {StringEquals: {"aws:SourceAccount": !Ref AWS::AccountId}}

  ReportEmail:
    Type: AWS::SNS::Subscription
    Condition: HasEmail
    Properties: {TopicArn: !Ref EmailTopic, Protocol: email, Endpoint: !Ref NotificationEmail}

  AlarmEmail:
    Type: AWS::SNS::Subscription
    Condition: HasEmail
    Properties: {TopicArn: !Ref AlarmTopic, Protocol: email, Endpoint: !Ref NotificationEmail}

  FailedJobsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A job failed or was refused. Run `bucketload jobs --status failed --status refused`.
      Namespace: bucketload
      MetricName: JobsNotLoaded
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  # Step Functions counts these itself, so this alarm works even when none of the functions can start.
  FailedExecutionsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An execution failed. If `bucketload jobs` shows no failed or refused job, read the execution's cause.
      Namespace: AWS/States
      MetricName: ExecutionsFailed
      Dimensions: [{Name: StateMachineArn, Value: !Ref StateMachine}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  HeldJobsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A file is held before its first write. `bucketload jobs --status held` lists it, and its report says why.
      Namespace: bucketload
      MetricName: JobsHeld
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ManyRejectsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A file has loaded with many of its records rejected. `bucketload jobs --status partial` lists it.
      Namespace: bucketload
      MetricName: JobsWithManyRejects
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  LateCheckAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The check for late files keeps failing, so a missed deadline would go unnoticed. Read the log.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref LateFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A chunk has used up its attempts, so its job will fail.
      Namespace: AWS/SQS
      MetricName: NumberOfMessagesReceived
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetterQueue.QueueName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  UndeliveredAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An event or a message was set aside. Read the undelivered queue, and run `bucketload sweep`.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt UndeliveredQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  QueueAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A chunk has waited for two hours. After 36 it fails. Raise MaxWorkers, or look for a stuck handler.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt TaskQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 7200
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: DynamoDB has throttled loads for 15 minutes. Look for a hot key, or for other writers.
      Namespace: bucketload
      MetricName: WritesThrottled
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 1000
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      # Dashboards belong to no region, so the same stack in two regions needs two names.
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 8, "height": 6, "properties": {"title": "Records", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
            ["bucketload", "RecordsWritten", "service", "${AWS::StackName}"],
            ["bucketload", "RecordsUnchanged", "service", "${AWS::StackName}"],
            ["bucketload", "RecordsSuperseded", "service", "${AWS::StackName}"],
            ["bucketload", "RecordsSkipped", "service", "${AWS::StackName}"],
            ["bucketload", "RecordsRejected", "service", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"title": "Jobs", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
            ["bucketload", "JobsSucceeded", "service", "${AWS::StackName}"],
            ["bucketload", "JobsHeld", "service", "${AWS::StackName}"],
            ["bucketload", "JobsPartial", "service", "${AWS::StackName}"],
            ["bucketload", "JobsWithManyRejects", "service", "${AWS::StackName}"],
            ["bucketload", "JobsNotLoaded", "service", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"title": "Writes", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
            ["bucketload", "WriteUnits", "service", "${AWS::StackName}"],
            ["bucketload", "WritesThrottled", "service", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"title": "Chunks", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
            ["bucketload", "Continuations", "service", "${AWS::StackName}"],
            ["bucketload", "FailedAttempts", "service", "${AWS::StackName}"],
            ["bucketload", "DeadLetters", "service", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"title": "Seconds that the oldest chunk has waited", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
            ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${TaskQueue.QueueName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {"title": "Workers", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
            ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${ProcessorFunction}"]]}}
        ]}

  # One group for all functions, so that one search follows a job from its plan to its end.
  LogGroup:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: 90

  # ---- The console

  # The API refers to no function, so every function can be given its address.
  ConsoleApi:
    Type: AWS::ApiGatewayV2::Api
    Condition: HasConsole
    Properties:
      Name: !Sub ${AWS::StackName}-console
      ProtocolType: HTTP

  ConsoleStage:
    Type: AWS::ApiGatewayV2::Stage
    Condition: HasConsole
    Properties:
      ApiId: !Ref ConsoleApi
      StageName: $default
      AutoDeploy: true
      # Visitors share the account's Lambda concurrency with the loaders. A page takes about four requests.
      DefaultRouteSettings: {ThrottlingRateLimit: 5, ThrottlingBurstLimit: 15}

  ConsoleIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Condition: HasConsole
    Properties:
      ApiId: !Ref ConsoleApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt ConsoleFunction.Arn
      PayloadFormatVersion: "2.0"

  # The function signs people in itself, so the route has no authorizer.
  ConsoleRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasConsole
    Properties:
      ApiId: !Ref ConsoleApi
      RouteKey: $default
      Target: !Sub integrations/${ConsoleIntegration}

  ConsolePermission:
    Type: AWS::Lambda::Permission
    Condition: HasConsole
    Properties:
      FunctionName: !Ref ConsoleFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ConsoleApi}/*

  ConsoleFunction:
    Type: AWS::Serverless::Function
    Condition: HasConsole
    Properties:
      Handler: bucketload.console.hosted.function.handler
      MemorySize: 1769
      # An HTTP API waits for 30 s at most.
      Timeout: 29
      Role: !GetAtt ConsoleRole.Arn
      Environment:
        Variables:
          CONSOLE_ISSUER: !Ref ConsoleIssuer
          CONSOLE_CLIENT_ID: !Ref ConsoleClientId
          CONSOLE_SECRET_ARN: !Ref ConsoleSecretArn
          CONSOLE_SESSION_KEY_ARN: !GetAtt ConsoleSessionKey.Id
          CONSOLE_VIEWERS: !Ref ConsoleViewers
          CONSOLE_APPROVERS: !Ref ConsoleApprovers
      LoggingConfig: {LogGroup: !Ref LogGroup}

  ConsoleSessionKey:
    Type: AWS::SecretsManager::Secret
    Condition: HasConsole
    Properties:
      Description: Signs the console's session cookies. A new value signs everybody out.
      GenerateSecretString: {PasswordLength: 64, ExcludePunctuation: true}

  # ---- Permissions

  UploadRuleRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: events.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: start
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: "states:StartExecution", Resource: !Ref StateMachine}

  StateMachineRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: states.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: steps
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: [!GetAtt PlanFunction.Arn, !GetAtt FinishFunction.Arn]
              - {Effect: Allow, Action: "s3:GetObject", Resource: !Sub "${WorkBucket.Arn}/staged/*"}
              - {Effect: Allow, Action: "sqs:SendMessage", Resource: !GetAtt TaskQueue.Arn}
              - {Effect: Allow, Action: "dynamodb:PutItem", Resource: !GetAtt LedgerTable.Arn}

  # A Distributed Map starts executions of its own machine. Inside the role, that would be a cycle.
  DistributedMapPolicy:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: distributed-map
      Roles: [!Ref StateMachineRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "states:StartExecution", Resource: !Ref StateMachine}
          - Effect: Allow
            Action: [states:DescribeExecution, states:StopExecution]
            Resource:
              - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${StateMachine.Name}:*
              - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${StateMachine.Name}/*

  WriteLogsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: [logs:CreateLogStream, logs:PutLogEvents], Resource: !GetAtt LogGroup.Arn}

  # Lambda connects a function to a VPC with the function's own role, and needs these actions on all resources.
  NetworkInterfacesPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: InVpc
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              [ec2:CreateNetworkInterface, ec2:DeleteNetworkInterface, ec2:DescribeNetworkInterfaces,
               ec2:DescribeSubnets, ec2:AssignPrivateIpAddresses, ec2:UnassignPrivateIpAddresses]
            Resource: "*"
          # Only calls from a function's code carry this key. So Lambda may use the actions, and a handler may not.
          - Effect: Deny
            Action:
              [ec2:CreateNetworkInterface, ec2:DeleteNetworkInterface, ec2:DescribeNetworkInterfaces,
               ec2:DescribeSubnets, ec2:AssignPrivateIpAddresses, ec2:UnassignPrivateIpAddresses]
            Resource: "*"
            Condition: {"Null": {"lambda:SourceFunctionArn": "false"}}

  AnswerTasksPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # The token is the permission here. AWS documents no resource that covers a Map's children.
          - Effect: Allow
            Action: [states:SendTaskHeartbeat, states:SendTaskSuccess, states:SendTaskFailure]
            Resource: "*"
          - {Effect: Allow, Action: "sqs:SendMessage", Resource: !GetAtt UndeliveredQueue.Arn}

  PublishReportsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sns:Publish", Resource: [!Ref ReportTopic, !Ref EmailTopic]}
          - Effect: Allow
            Action: events:PutEvents
            Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
          - {Effect: Allow, Action: [kms:Decrypt, kms:GenerateDataKey], Resource: !GetAtt TopicKey.Arn}

  ReadAutoScalingPolicy:
    Type: AWS::IAM::Policy
    Condition: HasTables
    Properties:
      PolicyName: read-auto-scaling
      Roles: [!Ref PlanRole, !Ref ProcessorRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # These two actions cannot be limited to a resource.
          - Effect: Allow
            Action: [application-autoscaling:DescribeScalableTargets, application-autoscaling:DescribeScalingPolicies]
            Resource: "*"

  PlanRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      ManagedPolicyArns:
        - !Ref WriteLogsPolicy
        - !Ref PublishReportsPolicy
        - !If [InVpc, !Ref NetworkInterfacesPolicy, !Ref AWS::NoValue]
      Policies:
        - PolicyName: plan
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [s3:ListBucket, s3:ListBucketVersions]
                Resource:
                  - !If [OwnInbox, !GetAtt InboxBucket.Arn, !Sub "arn:${AWS::Partition}:s3:::${ExistingBucket}"]
                  - !GetAtt WorkBucket.Arn
              - Effect: Allow
                Action: [s3:GetObject, s3:GetObjectVersion]
                Resource:
                  - !If
                    - OwnInbox
                    - !Sub ${InboxBucket.Arn}/${WatchedPrefix}*
                    - !Sub arn:${AWS::Partition}:s3:::${ExistingBucket}/${WatchedPrefix}*
                  - !Sub ${WorkBucket.Arn}/amendments/*
                  - !Sub ${WorkBucket.Arn}/previews/*
              - {Effect: Allow, Action: "s3:GetObject", Resource: !Sub "${WorkBucket.Arn}/changes/*"}
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
                Resource: !Sub "${WorkBucket.Arn}/index/*"
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject]
                Resource: [!Sub "${WorkBucket.Arn}/staged/*", !Sub "${WorkBucket.Arn}/rejects/*/layout.json"]
              # The planner ends a job whose execution was stopped early, and so may pass a snapshot feed's turn on.
              - {Effect: Allow, Action: "states:SendTaskSuccess", Resource: "*"}
              # A folder that is listed anew drops the packs of its earlier listing.
              - {Effect: Allow, Action: "s3:DeleteObject", Resource: !Sub "${WorkBucket.Arn}/staged/*"}
              - !If
                - HasTables
                - {Effect: Allow, Action: [dynamodb:DescribeTable, dynamodb:DescribeTimeToLive], Resource: !Ref ExistingTableArns}
                - !Ref AWS::NoValue
              - !If [HasKeys, {Effect: Allow, Action: "kms:Decrypt", Resource: !Ref KmsKeyArns}, !Ref AWS::NoValue]
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem, dynamodb:Query]
                Resource: [!GetAtt LedgerTable.Arn, !Sub "${LedgerTable.Arn}/index/*"]
              - {Effect: Allow, Action: "dynamodb:DescribeTable", Resource: !GetAtt ResultsTable.Arn}

  ProcessorRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      ManagedPolicyArns: !If
        - HasPolicies
        - !Split
          - ","
          - !Join
            - ","
            - - !Ref WriteLogsPolicy
              - !If [InVpc, !Sub "${AnswerTasksPolicy},${NetworkInterfacesPolicy}", !Ref AnswerTasksPolicy]
              - !Join [",", !Ref ExtraPolicyArns]
        - [!Ref WriteLogsPolicy, !Ref AnswerTasksPolicy, !If [InVpc, !Ref NetworkInterfacesPolicy, !Ref AWS::NoValue]]
      Policies:
        - PolicyName: process
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes, sqs:ChangeMessageVisibility]
                Resource: !GetAtt TaskQueue.Arn
              - {Effect: Allow, Action: "s3:GetObject", Resource: !Sub "${WorkBucket.Arn}/staged/*"}
              - {Effect: Allow, Action: "s3:PutObject", Resource: !Sub "${WorkBucket.Arn}/staged/*/changes/*"}
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject]
                Resource:
                  - !Sub ${WorkBucket.Arn}/rejects/*
                  - !Sub ${WorkBucket.Arn}/changes/*
                  - !Sub ${WorkBucket.Arn}/index/*
              - Effect: Allow
                Action:
                  [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:UpdateItem,
                   dynamodb:DeleteItem]
                Resource: !GetAtt LedgerTable.Arn
              - Effect: Allow
                Action:
                  [dynamodb:DescribeTable, dynamodb:PutItem, dynamodb:BatchWriteItem, dynamodb:DeleteItem,
                   dynamodb:UpdateItem, dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query, dynamodb:Scan]
                Resource: !GetAtt ResultsTable.Arn
              - !If
                - HasTables
                - Effect: Allow
                  Action:
                    [dynamodb:DescribeTable, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem,
                     dynamodb:GetItem, dynamodb:BatchGetItem]
                  Resource: !Ref ExistingTableArns
                - !Ref AWS::NoValue
              - !If
                - HasScannableTables
                - {Effect: Allow, Action: "dynamodb:Scan", Resource: !Ref ScannableTableArns}
                - !Ref AWS::NoValue
              - !If
                - HasSecrets
                - {Effect: Allow, Action: "secretsmanager:GetSecretValue", Resource: !Ref SecretArns}
                - !Ref AWS::NoValue
              - !If [HasKeys, {Effect: Allow, Action: "kms:Decrypt", Resource: !Ref KmsKeyArns}, !Ref AWS::NoValue]

  DeadLetterRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      ManagedPolicyArns:
        - !Ref WriteLogsPolicy
        - !Ref AnswerTasksPolicy
        - !If [InVpc, !Ref NetworkInterfacesPolicy, !Ref AWS::NoValue]
      Policies:
        - PolicyName: dead-letters
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt DeadLetterQueue.Arn
              - {Effect: Allow, Action: "dynamodb:GetItem", Resource: !GetAtt LedgerTable.Arn}
              # To name the parts that a folder's chunk comes from.
              - {Effect: Allow, Action: "s3:GetObject", Resource: !Sub "${WorkBucket.Arn}/rejects/*/layout.json"}

  FinishRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      ManagedPolicyArns:
        - !Ref WriteLogsPolicy
        - !Ref PublishReportsPolicy
        - !If [InVpc, !Ref NetworkInterfacesPolicy, !Ref AWS::NoValue]
      Policies:
        - PolicyName: finish
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem, dynamodb:Query]
                Resource: !GetAtt LedgerTable.Arn
              # To pass a snapshot feed's turn on. The token is the permission.
              - {Effect: Allow, Action: "states:SendTaskSuccess", Resource: "*"}
              - {Effect: Allow, Action: "sqs:SendMessage", Resource: !GetAtt UndeliveredQueue.Arn}
              - {Effect: Allow, Action: "s3:ListBucket", Resource: !GetAtt WorkBucket.Arn}
              - {Effect: Allow, Action: "s3:DeleteObject", Resource: !Sub "${WorkBucket.Arn}/index/*"}
              - {Effect: Allow, Action: [s3:GetObject, s3:DeleteObject], Resource: !Sub "${WorkBucket.Arn}/staged/*"}
              # To give the commonest reason, where every record is rejected.
              - {Effect: Allow, Action: "s3:GetObject", Resource: !Sub "${WorkBucket.Arn}/rejects/*"}

  LateRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      ManagedPolicyArns:
        - !Ref WriteLogsPolicy
        - !If [InVpc, !Ref NetworkInterfacesPolicy, !Ref AWS::NoValue]
      Policies:
        - PolicyName: late
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem, dynamodb:Query]
                Resource: !GetAtt LedgerTable.Arn
              - {Effect: Allow, Action: "sns:Publish", Resource: !Ref AlarmTopic}
              - {Effect: Allow, Action: [kms:Decrypt, kms:GenerateDataKey], Resource: !GetAtt TopicKey.Arn}

  ReceiptRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      ManagedPolicyArns:
        - !Ref WriteLogsPolicy
        - !If [InVpc, !Ref NetworkInterfacesPolicy, !Ref AWS::NoValue]
      Policies:
        - PolicyName: receipts
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: [dynamodb:GetItem, dynamodb:Query], Resource: !GetAtt LedgerTable.Arn}
              - {Effect: Allow, Action: "s3:GetObject", Resource: !Sub "${WorkBucket.Arn}/rejects/*"}
              - {Effect: Allow, Action: [s3:PutObject, s3:DeleteObject], Resource: !Sub "${ReceiptsBucket.Arn}/*"}
              - {Effect: Allow, Action: "sqs:SendMessage", Resource: !GetAtt UndeliveredQueue.Arn}

  # This role writes no item, and no object that the planner can read. IAM cannot limit an execution's input.
  ConsoleRole:
    Type: AWS::IAM::Role
    Condition: HasConsole
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      ManagedPolicyArns:
        - !Ref WriteLogsPolicy
        - !Ref PublishReportsPolicy
        - !If [InVpc, !Ref NetworkInterfacesPolicy, !Ref AWS::NoValue]
      Policies:
        - PolicyName: console
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: cloudformation:DescribeStacks
                Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [!Ref ConsoleSecretArn, !GetAtt ConsoleSessionKey.Id]
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query]
                Resource: [!GetAtt LedgerTable.Arn, !Sub "${LedgerTable.Arn}/index/*"]
              - {Effect: Allow, Action: [dynamodb:GetItem, dynamodb:DescribeTable], Resource: !GetAtt ResultsTable.Arn}
              - !If
                - HasTables
                - {Effect: Allow, Action: [dynamodb:GetItem, dynamodb:DescribeTable], Resource: !Ref ExistingTableArns}
                - !Ref AWS::NoValue
              - !If [HasKeys, {Effect: Allow, Action: "kms:Decrypt", Resource: !Ref KmsKeyArns}, !Ref AWS::NoValue]
              - {Effect: Allow, Action: "s3:ListBucket", Resource: !GetAtt WorkBucket.Arn}
              - Effect: Allow
                Action: s3:GetObject
                Resource:
                  - !Sub ${WorkBucket.Arn}/changes/*
                  - !Sub ${WorkBucket.Arn}/index/*
                  - !Sub ${WorkBucket.Arn}/rejects/*
                  - !Sub ${WorkBucket.Arn}/staged/*
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:AbortMultipartUpload, s3:ListMultipartUploadParts]
                Resource: !Sub ${WorkBucket.Arn}/downloads/*
              # An execution carries out an approval, a retry or an undo.
              - {Effect: Allow, Action: "states:StartExecution", Resource: !Ref StateMachine}
              - Effect: Allow
                Action: [states:DescribeExecution, states:GetExecutionHistory]
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${StateMachine.Name}:*
              # A discarded job has no execution, so the console ends it, and passes its feed's turn on.
              - Effect: Allow
                Action: [dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem]
                Resource: !GetAtt LedgerTable.Arn
              - {Effect: Allow, Action: "states:SendTaskSuccess", Resource: "*"}

  # ---- For people

  # The / after the tag keeps a short name out of a longer name's folder. The condition shuts out an empty tag.
  PartnerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: May upload to the folder that the principal's tag bucketload-partner names, and read its receipts.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - !If
            - OwnInbox
            - Effect: Allow
              Action: [s3:PutObject, s3:AbortMultipartUpload, s3:ListMultipartUploadParts]
              Resource: !Sub "${InboxBucket.Arn}/${PartnerPrefix}${!aws:PrincipalTag/bucketload-partner}/*"
              Condition: {StringLike: {"aws:PrincipalTag/bucketload-partner": "?*"}}
            - !Ref AWS::NoValue
          - Effect: Allow
            Action: s3:GetObject
            Resource: !Sub "${ReceiptsBucket.Arn}/${PartnerPrefix}${!aws:PrincipalTag/bucketload-partner}/*"
            Condition: {StringLike: {"aws:PrincipalTag/bucketload-partner": "?*"}}
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !GetAtt ReceiptsBucket.Arn
            Condition:
              StringLike:
                "aws:PrincipalTag/bucketload-partner": "?*"
                "s3:prefix": !Sub "${PartnerPrefix}${!aws:PrincipalTag/bucketload-partner}/*"

  UploaderPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: OwnInbox
    Properties:
      Description: May put files in the inbox, and see nothing of what is there.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: [s3:PutObject, s3:AbortMultipartUpload]
            Resource: !Sub ${InboxBucket.Arn}/${WatchedPrefix}*

  ReaderPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: May read the items in this stack's results table, also with `bucketload get`.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query, dynamodb:Scan, dynamodb:DescribeTable]
            Resource: !GetAtt ResultsTable.Arn

  OperatorPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: May use every bucketload command on this stack.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: s3:ListBucketVersions
            Resource: !If [OwnInbox, !GetAtt InboxBucket.Arn, !Sub "arn:${AWS::Partition}:s3:::${ExistingBucket}"]
          - Effect: Allow
            Action: [s3:PutObject, s3:AbortMultipartUpload]
            Resource:
              - !Sub ${WorkBucket.Arn}/amendments/*
              - !Sub ${WorkBucket.Arn}/previews/*
              - !If [OwnInbox, !Sub "${InboxBucket.Arn}/${WatchedPrefix}*", !Ref AWS::NoValue]
          - Effect: Allow
            Action: s3:GetObject
            Resource:
              - !Sub ${WorkBucket.Arn}/rejects/*
              - !Sub ${WorkBucket.Arn}/amendments/*
              - !Sub ${WorkBucket.Arn}/previews/*
              - !Sub ${WorkBucket.Arn}/changes/*
              # For the `results` of a snapshot.
              - !Sub ${WorkBucket.Arn}/index/*
              # For `rejects --unprocessed`.
              - !Sub ${WorkBucket.Arn}/staged/*
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem]
            Resource: [!GetAtt LedgerTable.Arn, !Sub "${LedgerTable.Arn}/index/*"]
          - {Effect: Allow, Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Scan], Resource: !GetAtt ResultsTable.Arn}
          # For `get` and `why` on an existing table. Without one, these two name what the policy already has.
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:DescribeTable]
            Resource: !If [HasTables, !Ref ExistingTableArns, !GetAtt ResultsTable.Arn]
          - {Effect: Allow, Action: "kms:Decrypt", Resource: !If [HasKeys, !Ref KmsKeyArns, !GetAtt TopicKey.Arn]}
          - {Effect: Allow, Action: [states:StartExecution, states:ListExecutions], Resource: !Ref StateMachine}
          - Effect: Allow
            Action: [states:DescribeExecution, states:GetExecutionHistory, states:StopExecution]
            Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${StateMachine.Name}:*
          # `erase` deletes an item, and finds and rewrites the differences and rejects that hold its values.
          - Effect: Allow
            Action: dynamodb:DeleteItem
            Resource: [!GetAtt ResultsTable.Arn]
          - Effect: Allow
            Action: dynamodb:DeleteItem
            Resource: !If [HasTables, !Ref ExistingTableArns, !GetAtt ResultsTable.Arn]
          - {Effect: Allow, Action: "s3:ListBucket", Resource: !GetAtt WorkBucket.Arn}
          - Effect: Allow
            Action: [s3:PutObject, s3:DeleteObject]
            Resource: [!Sub "${WorkBucket.Arn}/changes/*", !Sub "${WorkBucket.Arn}/rejects/*"]
          - Effect: Allow
            Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes, sqs:PurgeQueue]
            Resource: !GetAtt UndeliveredQueue.Arn
          - Effect: Allow
            Action: [logs:FilterLogEvents, logs:StartQuery, logs:GetQueryResults]
            Resource: !GetAtt LogGroup.Arn
          # For a job that `sweep` ends, and whose turn it passes on.
          - {Effect: Allow, Action: "states:SendTaskSuccess", Resource: "*"}
          - Effect: Allow
            Action: cloudwatch:PutMetricData
            Resource: "*"
            Condition: {StringEquals: {"cloudwatch:namespace": bucketload}}
          - {Effect: Allow, Action: "sns:Publish", Resource: [!Ref ReportTopic, !Ref EmailTopic]}
          - Effect: Allow
            Action: events:PutEvents
            Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
          - {Effect: Allow, Action: [kms:Decrypt, kms:GenerateDataKey], Resource: !GetAtt TopicKey.Arn}

Outputs:
  Version:
    Value: 0.3.0
    Description: The release of bucketload. A command that is older says so.
  InboxBucket:
    Description: Drop files here.
    Value: !If [OwnInbox, !Ref InboxBucket, !Ref ExistingBucket]
  ResultsTable:
    Value: !Ref ResultsTable
  ResultsTableArn:
    Value: !GetAtt ResultsTable.Arn
  ResultsStreamArn:
    Condition: HasStream
    Value: !GetAtt ResultsTable.StreamArn
  StateMachineArn:
    Value: !Ref StateMachine
  TaskQueueUrl:
    Value: !Ref TaskQueue
  DeadLetterQueueUrl:
    Value: !Ref DeadLetterQueue
  UndeliveredQueueUrl:
    Value: !Ref UndeliveredQueue
  ProcessorFunction:
    Value: !Ref ProcessorFunction
  LateFunction:
    Value: !Ref LateFunction
  LedgerTable:
    Value: !Ref LedgerTable
  WorkBucket:
    Value: !Ref WorkBucket
  ReceiptsBucket:
    Value: !Ref ReceiptsBucket
  PartnerPolicyArn:
    Value: !Ref PartnerPolicy
  LogGroup:
    Value: !Ref LogGroup
  ReportTopicArn:
    Value: !Ref ReportTopic
  EmailTopicArn:
    Value: !Ref EmailTopic
  AlarmTopicArn:
    Value: !Ref AlarmTopic
  Dashboard:
    Value: !Ref Dashboard
  ConsoleUrl:
    Condition: HasConsole
    Description: The console. Register it with the provider, with /signed-in at its end, as the redirect address.
    Value: !GetAtt ConsoleApi.ApiEndpoint
  UploaderPolicyArn:
    Condition: OwnInbox
    Value: !Ref UploaderPolicy
  ReaderPolicyArn:
    Value: !Ref ReaderPolicy
  OperatorPolicyArn:
    Value: !Ref OperatorPolicy
