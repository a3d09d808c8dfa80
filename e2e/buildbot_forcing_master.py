"""The master.cfg of test_forced_builds.py: one builder that takes commits in batches."""

import os

from buildbot.plugins import schedulers, steps, util, worker

HOME = os.environ["LAB_HOME"]
WEB_PORT = os.environ["LAB_WEB_PORT"]

# The test is the project's own, unless the worker has a script that decides for it.
TEST = f"""
if [ -e {HOME}/meddle ]; then . {HOME}/meddle; fi
lit -v .
"""
check = util.BuildFactory(
    [
        steps.Git(name="checkout", repourl=f"{HOME}/project"),
        steps.ShellCommand(name="build", command="cc -o halve halve.c"),
        steps.ShellCommand(name="test", command=TEST),
    ]
)
# This form takes no commit.
newest = schedulers.ForceScheduler(
    name="newest",
    builderNames=["linux"],
    codebases=[
        util.CodebaseParameter("", revision=util.FixedParameter("revision", default=""))
    ],
)

BuildmasterConfig = {
    "buildbotNetUsageData": None,
    "buildbotURL": f"http://127.0.0.1:{WEB_PORT}/",
    "protocols": {
        "pb": {"port": f"tcp:{os.environ['LAB_WORKER_PORT']}:interface=127.0.0.1"}
    },
    "www": {
        "port": f"tcp:{WEB_PORT}:interface=127.0.0.1",
        "avatar_methods": [],
        "change_hook_dialects": {"base": True},
        "logfileName": "http.log",
        "auth": util.UserPasswordAuth(
            {os.environ["LAB_USER"]: os.environ["LAB_PASSWORD"]}
        ),
        "authz": util.Authz(
            allowRules=[util.AnyControlEndpointMatcher(role="rota")],
            roleMatchers=[
                util.RolesFromUsername(["rota"], usernames=[os.environ["LAB_USER"]])
            ],
        ),
    },
    "workers": [worker.Worker("box", "unused")],
    "builders": [
        util.BuilderConfig(
            name="linux", workernames=["box"], factory=check, tags=["quick"]
        )
    ],
    "schedulers": [
        # Only a commit whose message asks for it starts a build.
        schedulers.SingleBranchScheduler(
            name="main",
            branch="main",
            builderNames=["linux"],
            treeStableTimer=0.1,
            fileIsImportant=lambda change: "Build now." in change.comments,
        ),
        schedulers.ForceScheduler(name="blue", builderNames=["linux"]),
        newest,
    ],
}
