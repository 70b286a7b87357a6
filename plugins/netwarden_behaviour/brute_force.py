"""A client fails to log in, again and again. `logins` tells how each attempt went."""

from collections.abc import Iterator

from netwarden import Alert, Batch, Severity
from netwarden_behaviour.detector import Case, Detector
from netwarden_behaviour.notebook import BRUTE_FORCE
from netwarden_behaviour.talk import HTTP, SERVICE_NAMES
from netwarden_behaviour.tally import Counting

_FAILURES_A_SUCCESS = 4  # with more successes, it is a shared address or a flaky script


class BruteForce(Detector):
    kind, code, technique = "brute_force", BRUTE_FORCE, "T1110.001"

    def counting(self) -> Counting:
        settings = self.settings.brute_force
        return Counting(settings.failures, settings.seconds, tells_success=True)

    def describe(self, case: Case, batch: Batch) -> Iterator[Alert]:
        service = SERVICE_NAMES[case.sign]
        succeeded = 0 < case.cleared <= max(case.amount / _FAILURES_A_SUCCESS, 1)
        yield self.alert(
            case,
            f"{case.suspect} failed to log in to {service} on {case.target} port {case.port}"
            f" at least {case.amount:,} times in {case.span}"
            f"{', and probably got in' if succeeded else ''}",
            severity=Severity.CRITICAL if succeeded else self.severity,
            subject=f"{case.target} port {case.port}",
            succeeded=succeeded,
            evidence={"service": service, "failures": case.amount, "successes": case.cleared},
            filter=f"host {case.suspect} and host {case.target} and tcp port {case.port}",
            threshold=len(case.flows),
            web=case.sign == HTTP,
        )
