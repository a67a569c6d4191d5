"""An execution of the stack in memory that counts its state transitions, apart from the product's own count."""

from tests.support.memory.stack import Execution


class _Entered(dict):
    count, last = 0, None

    def __getitem__(self, state):
        self.count += 1
        self.last = super().__getitem__(state)
        return self.last


class CountedExecution(Execution):
    def run(self, serve=None):
        """For a job that has its turn at once, and whose tasks need one message each. Returns the report."""
        self.STATES, tasks = _Entered(Execution.STATES), 0
        while self.advance():
            assert self.tasks
            tasks += len(self.tasks) if self.STATES.last["Type"] == "Map" else 0
            for task in self.tasks:
                (serve or self.stack.serve)(task)
        # Each execution has one for its start, and a Map's child has one state.
        self.transitions = 1 + self.STATES.count + 2 * tasks
        return self.report
