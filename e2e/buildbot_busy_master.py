"""The master.cfg of test_busy_lab.py: every kind of build, behind a login.

The schedulers' names say nothing of what they do.
"""

import os
import subprocess

from buildbot.plugins import schedulers, steps, util, worker
from buildbot.www.hooks.github import GitHubEventHandler
from twisted.internet import defer

HOME = os.environ["LAB_HOME"]
WEB_PORT = os.environ["LAB_WEB_PORT"]
WORKER_PORT = f"tcp:{os.environ['LAB_WORKER_PORT']}:interface=127.0.0.1"
USERS = [(os.environ["LAB_USER"], os.environ["LAB_PASSWORD"])]


class OfflineGitHub(GitHubEventHandler):
    """The stock hook, but for the two things that it would ask GitHub."""

    def _get_commit_msg(self, repo, sha):
        return defer.succeed("")

    def _get_pr_files(self, repo, number):
        diff = ["git", "diff", "--name-only", f"main...refs/pull/{number}/merge"]
        files = subprocess.check_output(diff, cwd=f"{HOME}/project", text=True)
        return defer.succeed(files.split())


def checkout(name, **more):
    return steps.GitHub(
        name=f"checkout {name}", repourl=f"{HOME}/{name}", mode="full", **more
    )


def check(source):
    return [
        steps.ShellCommand(name="build", command=f"cc -o halve {source}"),
        steps.ShellCommand(name="test", command="lit -v ."),
    ]


def builder(name, work, workers=("box",)):
    return util.BuilderConfig(
        name=name,
        workernames=list(workers),
        factory=util.BuildFactory(work),
        collapseRequests=False,
    )


# A build waits for as long as the test keeps a file with its number.
hold = steps.ShellCommand(
    name="wait",
    command=util.Interpolate(
        f"while [ -e {HOME}/hold-%(prop:buildnumber)s ]; do sleep 0.2; done"
    ),
)
give_up = steps.ShellCommand(
    name="annotate",
    command=f"git clone {HOME}/missing || exit 88",
    decodeRC={0: util.SUCCESS, 88: util.WARNINGS},
    warnOnWarnings=True,
)

BuildmasterConfig = {
    "buildbotNetUsageData": None,
    "buildbotURL": f"http://127.0.0.1:{WEB_PORT}/",
    "protocols": {"pb": {"port": WORKER_PORT}},
    "www": {
        "port": f"tcp:{WEB_PORT}:interface=127.0.0.1",
        "avatar_methods": [],
        "change_hook_dialects": {"base": True, "github": {"class": OfflineGitHub}},
        "logfileName": "http.log",
        "auth": util.UserPasswordAuth(USERS),
        "authz": util.Authz(
            allowRules=[util.AnyEndpointMatcher(role="staff")],
            roleMatchers=[util.RolesFromUsername(["staff"], [USERS[0][0]])],
        ),
    },
    "workers": [worker.Worker("box", "unused"), worker.Worker("spare", "unused")],
    "builders": [
        builder(
            "linux", [checkout("project"), hold, *check("halve.c")], ["box", "spare"]
        ),
        builder(
            "pair",
            [
                checkout("project", codebase="app"),
                checkout("library", codebase="library", workdir="library"),
                *check("../library/halve.c"),
            ],
        ),
        builder(
            "stage1", [checkout("project"), steps.Trigger(schedulerNames=["pink"])]
        ),
        builder("stage2", [checkout("project"), *check("halve.c")]),
        builder("quitter", [give_up]),
    ],
    "schedulers": [
        schedulers.AnyBranchScheduler(name="red", builderNames=["linux"]),
        schedulers.SingleBranchScheduler(
            name="green",
            branch="main",
            codebases={
                "app": {"repository": "", "branch": "main"},
                "library": {"repository": "", "branch": "main"},
            },
            builderNames=["pair"],
        ),
        schedulers.ForceScheduler(
            name="blue", builderNames=["linux", "stage1", "quitter"]
        ),
        schedulers.Try_Userpass(
            name="grey",
            builderNames=["linux", "stage1"],
            port=WORKER_PORT,
            userpass=USERS,
        ),
        schedulers.Triggerable(name="pink", builderNames=["stage2"]),
    ],
}
