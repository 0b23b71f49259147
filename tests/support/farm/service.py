"""The service's state and operations. Listings come one item a page, so paging is always exercised."""

import threading
import zipfile
from pathlib import Path

from tests.support.farm.host import run_testspec

ACCOUNT = "arn:aws:devicefarm:us-west-2:123456789012"
PROJECT = f"{ACCOUNT}:project:11111111"
POOL = f"{ACCOUNT}:devicepool:11111111/22222222"
MINUTES_A_JOB = 1.25


class Refusal(Exception):
    pass


def phone(name, os_version):
    return {
        "arn": f"arn:aws:devicefarm:us-west-2::device:{name.encode().hex()}",
        "name": name,
        "os": os_version,
        "platform": "IOS" if "iPhone" in name else "ANDROID",
    }


class Farm:
    def __init__(self, folder):
        self.folder = folder
        self.url = None
        self.platform, self.udid, self.host_env = "android", "nothing", {}
        self.phones = [phone("Google Pixel 8", "14")]
        self.pool_limit = {}  # the pool's `maxDevices`, if it has one
        self.forbidden = None  # an operation
        self.calls = []
        self.faults = []  # what the product did that the real service would not accept
        self.throttle = 0  # so many of the next calls
        self.lose_answer_to = None  # an operation, once
        self.broken_transfers = 0
        self.rejected_upload = None
        self.forced_result = None
        self.work_changes = []  # one for each run in turn: smaller limits, so that a test can reach them
        self.released = threading.Event()  # runs stay queued while this is clear
        self.released.set()
        self.uploads, self.runs, self.files, self.threads = {}, {}, {}, []

    def requests(self, operation):
        return [request for name, request in self.calls if name == operation]

    def ListProjects(self, request):
        projects = [{"arn": f"{ACCOUNT}:project:0", "name": "other"}, {"arn": PROJECT, "name": "models"}]
        return _page("projects", projects, request)

    def ListDevicePools(self, request):
        pools = [
            {"arn": f"{POOL}0", "name": "Top Devices"},
            {"arn": POOL, "name": "Flagships", **self.pool_limit},
        ]
        return _page("devicePools", pools if request["arn"] == PROJECT else [], request)

    def GetDevicePoolCompatibility(self, _request):
        return {"compatibleDevices": [{"device": device, "compatible": True} for device in self.phones]}

    def CreateUpload(self, request):
        endings = {"TEST_PACKAGE": ".zip", "TEST_SPEC": ".yml", "IOS_APP": ".ipa"}
        ending = next(ending for kind, ending in endings.items() if request["type"].endswith(kind))
        if "/" in request["name"] or not request["name"].endswith(ending):
            raise Refusal("ArgumentException", "bad name")
        arn = f"{ACCOUNT}:upload:{len(self.uploads)}"
        path = self.folder / f"upload-{len(self.uploads)}{ending}"
        self.uploads[arn] = {**request, "path": path, "polls": 0}
        return {"upload": {"arn": arn, "status": "INITIALIZED", "url": self._signed(path)}}

    def GetUpload(self, request):
        upload = self.uploads[request["arn"]]
        upload["polls"] += 1
        if not upload["path"].exists():
            return {"upload": {"status": "INITIALIZED"}}
        if upload["polls"] == 1 and upload["type"].endswith("PACKAGE"):
            return {"upload": {"status": "PROCESSING"}}
        if self.rejected_upload or (
            upload["path"].suffix != ".yml" and not zipfile.is_zipfile(upload["path"])
        ):
            return {"upload": {"status": "FAILED", "metadata": self.rejected_upload or "UNZIP_FAILED"}}
        upload["accepted"] = True
        return {"upload": {"status": "SUCCEEDED"}}

    def ScheduleRun(self, request):
        test = request["test"]
        needed = {
            test["testPackageArn"]: f"{test['type']}_TEST_PACKAGE",
            test["testSpecArn"]: f"{test['type']}_TEST_SPEC",
        }
        if "WEB" not in test["type"]:
            needed[request["appArn"]] = "IOS_APP"
        if not all(
            self.uploads[arn].get("accepted") and self.uploads[arn]["type"] == kind
            for arn, kind in needed.items()
        ):
            raise Refusal("ArgumentException", "an upload is not ready, or is of the wrong type")
        if ("devicePoolArn" in request) == ("deviceSelectionConfiguration" in request):
            raise Refusal("ArgumentException", "give a pool or a selection")
        if request["executionConfiguration"]["jobTimeoutMinutes"] > 150:
            raise Refusal("ArgumentException", "too long")
        arn = f"{ACCOUNT}:run:{len(self.runs)}"
        jobs = [{"arn": f"{arn}/{n}", "device": device} for n, device in enumerate(self._chosen(request))]
        run = self.runs[arn] = {
            "name": request["name"],
            "jobs": jobs,
            "status": "PENDING_DEVICE",
            "stop": False,
        }
        changes = self.work_changes.pop(0) if self.work_changes else {}
        self.threads.append(threading.Thread(target=self._execute, args=(run, test, changes), daemon=True))
        self.threads[-1].start()
        return {"run": {"arn": arn, "status": "SCHEDULING"}}

    def GetRun(self, request):
        run = self.runs[request["arn"]]
        if run["status"] != "COMPLETED":
            return {"run": {"status": run["status"], "result": "PENDING"}}
        results = [job["result"] for job in run["jobs"]] or ["ERRORED"]
        minutes = {"total": MINUTES_A_JOB * sum(result in ("PASSED", "FAILED") for result in results)}
        return {"run": {"status": "COMPLETED", "result": min(results), "deviceMinutes": minutes}}

    def ListRuns(self, request):
        return _page("runs", [{"arn": arn, "name": run["name"]} for arn, run in self.runs.items()], request)

    def StopRun(self, request):
        self.runs[request["arn"]]["stop"] = True
        return {"run": {"status": "STOPPING"}}

    def ListJobs(self, request):
        jobs = [
            {key: job[key] for key in ("arn", "device", "result")}
            for job in self.runs[request["arn"]]["jobs"]
        ]
        return _page("jobs", jobs, request)

    def ListArtifacts(self, request):
        run, _, number = request["arn"].rpartition("/")
        return _page("artifacts", self.runs[run]["jobs"][int(number)].get("artifacts", []), request)

    def _chosen(self, request):
        selection = request.get("deviceSelectionConfiguration", {"filters": [], "maxDevices": None})
        chosen = self.phones
        for rule in selection["filters"]:
            if key := {"ARN": "arn", "MODEL": "name"}.get(rule["attribute"]):
                chosen = [
                    device for device in chosen if any(value in device[key] for value in rule["values"])
                ]
        return chosen[: selection["maxDevices"]]

    def _execute(self, run, test, changes):
        while not (run["stop"] or self.released.wait(0.02)):
            pass
        run["status"] = "RUNNING"
        package, spec = (self.uploads[test[key]]["path"] for key in ("testPackageArn", "testSpecArn"))
        for job in run["jobs"]:
            job["result"] = "STOPPED" if run["stop"] else "ERRORED"
            if run["stop"] or self.udid is None:
                continue
            folder = self.folder / job["arn"].rpartition(":")[2].replace("/", "-")
            try:
                passed, output, archive = run_testspec(
                    folder, package, spec, self.platform, self.udid, self.host_env, changes
                )
            except Exception as error:
                self.faults.append(repr(error))
                continue
            job["result"] = self.forced_result or ("PASSED" if passed else "FAILED")
            kinds = {"DEVICE_LOG": output, "TESTSPEC_OUTPUT": output, "CUSTOMER_ARTIFACT": archive}
            job["artifacts"] = [{"type": kind, "url": self._signed(path)} for kind, path in kinds.items()]
        run["status"] = "COMPLETED"

    def _signed(self, path: Path):
        key = f"/files/{len(self.files)}?X-Amz-Signature=secret-signature"
        self.files[key] = path
        return self.url + key


def _page(key, items, request):
    start = int(request.get("nextToken", "page0").removeprefix("page"))
    more = {"nextToken": f"page{start + 1}"} if start + 1 < len(items) else {}
    return {key: items[start : start + 1], **more}
