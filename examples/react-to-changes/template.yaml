AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Walks the changes of each load, undo and retirement of one reviewed feed.

Parameters:
  LoaderStack: {Type: String, Default: bucketload, Description: The name of the bucketload stack.}
  LedgerTable: {Type: String, Description: That stack's output LedgerTable.}
  WorkBucket: {Type: String, Description: That stack's output WorkBucket.}
  Feed: {Type: String, Description: "The feed's name, or else its prefix."}

Resources:
  React:
    Type: AWS::Serverless::Function
    Properties:
      # Copy the bucketload package and its requirements.txt there, beside react.py.
      CodeUri: src/
      Handler: react.handler
      Runtime: python3.13
      MemorySize: 1024
      Timeout: 900
      # An event whose three attempts have all failed goes to a queue that SAM creates.
      EventInvokeConfig:
        DestinationConfig:
          OnFailure: {Type: SQS}
      Events:
        JobEnded:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [bucketload]
              detail-type: [Job Ended]
              detail:
                stack: [!Ref LoaderStack]
                feed: [!Ref Feed]
                status: [succeeded, partial]
      Policies:
        - Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: [cloudformation:DescribeStacks]
              Resource:
                - !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${LoaderStack}/*
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:Query]
              Resource:
                - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${LedgerTable}
            - Effect: Allow
              Action: [s3:GetObject]
              Resource:
                - !Sub arn:${AWS::Partition}:s3:::${WorkBucket}/changes/*
                # This object names the fields that a merge writes, and holds no record.
                - !Sub arn:${AWS::Partition}:s3:::${WorkBucket}/rejects/*/layout.json
