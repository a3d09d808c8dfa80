//! The demo's lab: a random one, with a written story for all that chance does not make up.

use chrono::{TimeDelta, Timelike};

use crate::{Builder, Change, Lab, Size, Story, Symptom, Time};

const RELEASE: &str = "release/23.x";
const NIGHTLY: &str = "llvm-nightly-x86_64-linux";
const PREMERGE: &str = "premerge-x86_64-linux";
const BISECTED: &str = "llvm-lto-x86_64-linux";
const ABANDONED: &str = "llvm-sparc-solaris";

impl Lab {
    /// A lab to browse, whose history ends at `end`. Beside random commits on the main branch, it has a
    /// release branch, forced, periodic, pull request and try builds, a break that no commit made, and a worker
    /// that is gone.
    pub fn demo(end: Time) -> Self {
        let release = |name| Builder::new(name).branch(RELEASE);
        let llvm = |name| Builder::new(name).projects(&["llvm"]);
        let linux = ["llvm", "x86_64", "linux"];
        let mut demo = Demo {
            story: Story::new([
                release("release-x86_64-linux").tags(&["release", "x86_64", "linux"]),
                release("release-aarch64-linux").tags(&["release", "aarch64", "linux"]),
                llvm(NIGHTLY).tags(&linux).only_when_asked(),
                llvm(PREMERGE).tags(&linux).only_when_asked(),
                llvm(BISECTED).tags(&linux).minutes(40),
                llvm(ABANDONED)
                    .tags(&["llvm", "sparc"])
                    .minutes(120)
                    .owner("dev7"),
            ]),
            end: end.with_nanosecond(0).unwrap_or(end),
            // Above the numbers that the random lab reaches.
            last_number: 990_000,
        };
        demo.backports();
        demo.nights();
        demo.proposals();
        demo.bisection();
        demo.new_library();
        demo.hours_ago(50).disconnect(&format!("{ABANDONED}-1"));
        Self::random_with(Size::DEMO, end, 0, demo.story)
    }
}

struct Demo {
    story: Story,
    end: Time,
    last_number: u32,
}

impl Demo {
    /// One backport is fine, and one is reverted because it needs a helper that only the main branch has.
    fn backports(&mut self) {
        let start = self.change("Bump the version to 23.1.1", "llvm/CMakeLists.txt");
        self.hours_ago(200).land(start.onto(RELEASE));

        let fine = self.change(
            "[Object] Check the size of an empty archive",
            "llvm/lib/Object/Archive.cpp",
        );
        let pick = Change::backport(self.number(), &fine, RELEASE);
        self.hours_ago(150).land(fine).wait(600).land(pick);

        let file = "llvm/lib/Support/Path.cpp";
        let original = self.change("[Support] Keep the root of a network path", file);
        let pick = Change::backport(self.number(), &original, RELEASE).breaks(Symptom::Compile {
            file: file.into(),
            name: "isNetworkRoot".into(),
        });
        let revert = Change::revert(self.number(), &pick);
        self.hours_ago(60)
            .land(original)
            .wait(900)
            .land(pick)
            .wait(120)
            .land(revert);
    }

    /// Only the nightly builder sees one break, among a day's commits.
    fn nights(&mut self) {
        for day in (0..i64::from(Size::DEMO.days) - 1).rev() {
            self.hours_ago(24 * day + 5).periodic(NIGHTLY);
        }
        let culprit = self
            .change(
                "[Bitcode] Write abbreviations in order of use",
                "llvm/lib/Bitcode/Writer/BitcodeWriter.cpp",
            )
            .breaks(Symptom::mismatch("LLVM :: Bitcode/abbreviations.ll"))
            .only_on(NIGHTLY);
        let fix = Change::fix(self.number(), &culprit);
        self.hours_ago(110).land(culprit).wait(45 * 60).land(fix);
    }

    /// A pull request fails, is tried with a patch, passes and lands. Another is open, and still fails.
    fn proposals(&mut self) {
        let mended = self.change(
            "[Linker] Merge the flags of unnamed modules",
            "llvm/lib/Linker/IRMover.cpp",
        );
        let draft = mended
            .clone()
            .breaks(Symptom::mismatch("LLVM :: Linker/module-flags.ll"));
        self.hours_ago(80)
            .propose(PREMERGE, &draft)
            .try_patch(PREMERGE, &mended)
            .propose(PREMERGE, &mended)
            .land(mended);

        let open = self
            .change(
                "[MC] Align sections that hold only labels",
                "llvm/test/MC/ELF/align.s",
            )
            .breaks(Symptom::mismatch("LLVM :: MC/ELF/align.s"));
        self.hours_ago(4).propose(PREMERGE, &open);
    }

    /// A batch fails, and two forced builds find its culprit.
    fn bisection(&mut self) {
        let mut batch = [
            (
                "[ADT] Reserve before appending a range",
                "llvm/include/llvm/ADT/SmallVector.h",
            ),
            ("[IR] Remove an unused overload", "llvm/lib/IR/Function.cpp"),
            (
                "[Support] Hash long strings in blocks",
                "llvm/lib/Support/Hashing.cpp",
            ),
            ("[IR] Sort attributes once", "llvm/lib/IR/Attributes.cpp"),
            (
                "[Option] Accept an empty prefix",
                "llvm/lib/Option/OptTable.cpp",
            ),
        ]
        .map(|(title, file)| self.change(title, file));
        batch[2] = batch[2]
            .clone()
            .breaks(Symptom::mismatch("LLVM :: ThinLTO/X86/cache.ll"))
            .only_on(BISECTED);
        let revert = Change::revert(self.number(), &batch[2]);
        self.hours_ago(130)
            .land_together(batch.clone())
            .wait(90)
            .force(BISECTED, &batch[1])
            .force(BISECTED, &batch[2])
            .wait(60)
            .land(revert);
    }

    /// The release builders get a new version of a library, and the code that had passed no longer compiles.
    fn new_library(&mut self) {
        let symptom = Symptom::Compile {
            file: "llvm/lib/Support/Compression.cpp".into(),
            name: "ZSTD_getDecompressedSize".into(),
        };
        self.hours_ago(9)
            .upgrade("release", symptom, u32::MAX)
            .rebuild("release-x86_64-linux")
            .rebuild("release-aarch64-linux");
    }

    fn hours_ago(&mut self, hours: i64) -> &mut Story {
        self.story.now = self.end - TimeDelta::hours(hours);
        &mut self.story
    }

    fn change(&mut self, title: &str, file: &str) -> Change {
        Change {
            title: title.into(),
            ..Change::new(self.number(), file)
        }
    }

    fn number(&mut self) -> u32 {
        self.last_number += 1;
        self.last_number
    }
}
