"""`bucketload changes`."""

from bucketload.cli.options import AsJson, ConfigEnv, JobName, Profile, Region, StackName


def changes(
    job: JobName,
    as_json: AsJson = False,
    stack_name: StackName = None,
    profile: Profile = None,
    region: Region = None,
    config_env: ConfigEnv = None,
) -> None:
    """Show a reviewed job's differences by field, with examples, or with --json all. For an undo, what it spared."""
    from bucketload.cli.connection import connect
    from bucketload.cli.output.changes import show_changes
    from bucketload.cli.output.reports import show_next_steps, show_report
    from bucketload.cli.output.undo import show_spared
    from bucketload.client.changes import judgement_of
    from bucketload.ledger.reports.report import report

    stack = connect(stack_name, profile, region, config_env)
    found = stack.job(job)
    if found.undoes:
        undo = report(stack.ledger, found)
        if not as_json:
            show_report(undo, as_json)
        show_spared(stack, undo, as_json)
        return
    judgement_of(found)
    if as_json:
        show_changes(stack, found, as_json)
        return
    shown = report(stack.ledger, found)
    show_report(shown, as_json)
    show_changes(stack, found, as_json)
    show_next_steps(shown, changes_shown=True)
