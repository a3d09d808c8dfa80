fn main() {
    // Queries are checked against `.sqlx/`, so that an unrelated DATABASE_URL cannot break a build.
    if std::env::var_os("SQLX_OFFLINE").is_none() {
        println!("cargo::rustc-env=SQLX_OFFLINE=true");
    }
    println!("cargo::rerun-if-env-changed=SQLX_OFFLINE");
    println!("cargo::rerun-if-changed=migrations");
    println!("cargo::rerun-if-changed=sqlx.toml");
    println!("cargo::rerun-if-changed=static");
}
