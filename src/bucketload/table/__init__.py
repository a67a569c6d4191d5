"""Items, their keys and stamps, and writing them to DynamoDB."""
