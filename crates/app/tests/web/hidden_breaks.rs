//! A change that lands while nothing compiles is first tested by a later build.

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_change_lists_the_first_build_that_tested_it_only_if_it_is_a_suspect_there() {
    let file = "llvm/lib/IR/Wall.cpp";
    let wall = Change::new(3, file).breaks(Symptom::compile(file));
    let hidden = Change::new(4, "llvm/lib/CodeGen/One.cpp");
    let mut story = Story::new([Builder::new("linux")]);
    story
        .land_harmless([1, 2])
        .land(wall.clone())
        .land(hidden.breaks(Symptom::mismatch("LLVM :: Behind/a.ll")))
        .land(Change::new(5, "llvm/lib/CodeGen/Two.cpp"))
        .land(Change::revert(6, &wall))
        .land_harmless([7, 8]);
    // This time, the test was failing before the change landed.
    let wall = Change::new(9, file).breaks(Symptom::compile(file));
    story
        .land(wall.clone())
        .land_harmless([10])
        .land(Change::revert(11, &wall));
    let (server, _sandbox) = serve(&story, &[]).await;

    for number in [4, 5] {
        let pull = server.json(&format!("/api/v1/pr/{number}")).await;
        assert_eq!(each(&pull["builds"], "/number"), [number, 6]);
        assert_eq!(pull["verdict"]["label"], "unknown");
    }
    let pull = server.json("/api/v1/pr/10").await;
    assert_eq!(each(&pull["builds"], "/number"), [10]);
    assert_eq!(pull["verdict"]["label"], "preexisting");
}
