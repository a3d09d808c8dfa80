"""Made-up list mail, in the shapes of LLVM's."""

import email.utils
import time

BOT = "LLVM Continuous Integration"


def notification(number: int, sender: str = f"{BOT} via dev <dev@example.org>") -> str:
    """The bot's comment on pull request `number`, about the build of that number."""
    return f"""From: {sender}
Date: {email.utils.formatdate()}
Subject: [llvm] Change {number} (PR #{number})
Message-ID: <{number}@mx.example>

llvm-ci wrote:

LLVM Buildbot has detected a new failure on builder `linux` running on `box` \
while building `llvm` at step 6 "check".

Full details are available at: https://lab.example/#/builders/1/builds/{number}

```
Step 6 (check) failure: test (failure)
FAIL: Demo :: case{number}.test (1 of 9)
```

https://github.com/llvm/llvm-project/pull/{number}
"""


def archived(number: int) -> str:
    """The same, as pipermail writes it."""
    mail = notification(number, f"dev at example.org ({BOT} via dev)")
    return f"From dev at example.org  {time.asctime()}\n{mail}\n"
