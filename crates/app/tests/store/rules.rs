//! Rules that both SQL and Rust need must agree.

use botwatch_domain::{
    Attendance, BuildNumber, BuildRef, Label, Purpose, bears_on_build, side_branch, starts_build,
};
use sqlx::{query_as, query_scalar};

use crate::support::Sandbox;

#[tokio::test(flavor = "multi_thread")]
async fn sql_and_rust_agree() {
    let sandbox = Sandbox::new();
    let ingest = sandbox.ingest().await;
    let db = ingest.pool();

    let by_rank: Vec<Label> =
        query_scalar("SELECT l FROM unnest($1) AS l ORDER BY label_rank(l), l")
            .bind(Label::ALL)
            .fetch_all(db)
            .await
            .unwrap();
    assert_eq!(by_rank, Label::ALL);
    assert!(by_rank.is_sorted());
    assert_eq!(
        sandbox.sql("SELECT label_rank(NULL) = label_rank('unknown')"),
        "t"
    );

    for (builder, edition) in [("arm", 1), ("arm~2", 2), ("linux/arm", 10)] {
        let build = BuildRef::new(
            builder,
            BuildNumber {
                number: 764,
                edition,
            },
        );
        let written = sandbox.sql(&format!(
            "SELECT build_ref('{builder}', 764, {edition}::smallint)"
        ));
        assert_eq!(written, build.to_string());
        assert_eq!(written.parse(), Ok(build));
    }

    for name in [
        None,
        Some(""),
        Some("main"),
        Some("master"),
        Some("trunk"),
        Some("default"),
        Some("release/2"),
    ] {
        let in_sql: String = query_scalar("SELECT side_branch($1)")
            .bind(name)
            .fetch_one(db)
            .await
            .unwrap();
        assert_eq!(in_sql, side_branch(name).unwrap_or_default());
    }
    for purpose in Purpose::ALL {
        let in_sql: bool = query_scalar("SELECT is_proposal($1)")
            .bind(purpose)
            .fetch_one(db)
            .await
            .unwrap();
        assert_eq!(in_sql, purpose.is_proposal());
    }
    for attendance in Attendance::ALL {
        let in_sql = sandbox.sql(&format!("SELECT is_disabled('{attendance}')"));
        assert_eq!(in_sql == "t", attendance.is_disabled());
    }

    let lists = [&[][..], &["llvm"], &["clang"], &["clang", "llvm"]];
    let lists = lists.map(|list| Vec::from_iter(list.iter().copied().map(String::from)));
    for watched in &lists {
        for changed in &lists {
            let in_sql = query_as("SELECT starts_build($1, $2), bears_on_build($1, $2, '{clang}')")
                .bind(watched)
                .bind(changed);
            let in_sql: (bool, bool) = in_sql.fetch_one(db).await.unwrap();
            assert_eq!(
                in_sql,
                (
                    starts_build(watched, changed),
                    bears_on_build(watched, changed, &["clang"])
                ),
                "{watched:?} {changed:?}"
            );
        }
    }
}
