import json
from datetime import UTC, datetime, timedelta

from bucketload.ledger.job import DAY
from bucketload.ledger.scopes.deadlines import deployed_feeds, store_deployed_feeds
from tests.support.stacks import ROOT, deployed, eventually, json_lines

FEEDS = 'from bucketload import Feed\nFEEDS = [Feed(prefix="p/", expected="0 6 * * *", timezone="Asia/Tokyo")]'


def test_a_late_feed_is_named_on_the_alarm_topic_and_by_the_commands(tmp_path):
    (tmp_path / "feeds.py").write_text(FEEDS)
    with deployed(tmp_path / "feeds.py") as stack:
        sqs, table = stack.aws.sqs, stack.stack.ledger.table
        queue = sqs.create_queue(QueueName="alarms")["QueueUrl"]
        arn = sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
        allow = {"Effect": "Allow", "Principal": {"Service": "sns.amazonaws.com"}, "Action": "sqs:SendMessage"}
        policy = json.dumps({"Statement": [allow | {"Resource": arn}]})
        sqs.set_queue_attributes(QueueUrl=queue, Attributes={"Policy": policy})
        stack.aws.sns.subscribe(TopicArn=stack.outputs["AlarmTopicArn"], Protocol="sqs", Endpoint=arn)

        def check():
            event = (ROOT / "events/late.json").read_bytes()
            reply = stack.client("lambda").invoke(FunctionName=stack.outputs["LateFunction"], Payload=event)
            return json.load(reply["Payload"])

        def jobs(*options):
            return [report["key"] for report in json_lines(stack.cli("jobs", "--json", *options).stdout)]

        assert check() == {"late": []}
        (feed,) = deployed_feeds(table)
        store_deployed_feeds(table, (feed.but(since=feed.since - 3 * DAY),))
        assert check() == check() == {"late": ["p/"]}
        received = eventually(lambda: sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10).get("Messages"), "it")
        assert [json.loads(message["Body"])["Subject"] for message in received] == ["bucketload late: p/"]
        assert "late since" in stack.cli("feeds").stdout

        day = datetime.fromisoformat(stack.load("p/a.csv", "id,n\na,1\n")["started"]).astimezone(UTC).date()
        assert check() == {"late": []}
        (status,) = json_lines(stack.cli("feeds", "--json").stdout)
        assert (status["late"], status["last_key"]) == (False, "p/a.csv")
        assert jobs("--feed", "p/", "--since", day, "--until", day) == ["p/a.csv"]
        assert jobs("--feed", "q/") == jobs("--since", day + timedelta(1)) == jobs("--until", day - timedelta(1)) == []
