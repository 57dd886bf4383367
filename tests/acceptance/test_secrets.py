"""Only real secrets are in a builder's way, and they stay secret from whoever comes later."""

KEY, PASSWORD = "DUMMYkey7w8E9r0T1y2", "DUMMYpw9x2"


def test_a_later_command_without_the_secrets_keeps_them_out_all_the_same(project):
    project.configure(engines={"sh": {"command": ["builder"], "pass_env": ["MY_API_KEY"]}})
    project.task("key", "env | grep API_KEY >debug.txt", retries=0)
    project.task("password", "echo >$DB_PASSWORD.txt; exit 1", retries=0)
    project.task("title", title=f"Rotate {KEY}", size="L")
    project.task("live", "echo $MY_API_KEY >live.txt; echo $MY_API_KEY; hold; echo >live.txt", size="L")
    run = project.start("-j4", "--approval-mode", "suggest", env={"MY_API_KEY": KEY, "DB_PASSWORD": PASSWORD})
    project.wait_held("live")
    assert "[redacted]" in project.tri("logs", "live").out
    assert "+[redacted]" in project.tri("diff", "live").out
    project.release("live")
    run.finish(exit=1)
    assert "MY_API_KEY in debug.txt" in project.error("key")

    project.tri("report", "--html", project.box / "report.html")
    assert "MY_API_KEY=[redacted]" in project.tri("diff", "key").out
    project.tri("apply")
    bundle = project.run_folder / "work.bundle"
    assert not bundle.exists() or "refs/tri/" not in project.git("bundle", "list-heads", str(bundle))
    files = [project.box / "report.html", *(path for path in project.run_folder.rglob("*") if path.is_file())]
    assert [path for path in files if b"DUMMY" in path.read_bytes()] == []
    assert "DUMMY" not in project.git("log", "-p")


def test_doubtful_values_reach_builders_as_they_are_and_not_secret_overrules(project):
    project.commit({".gitignore": ".env\n"})
    project.write({".env": f"DATABASE_URL=postgres://postgres:postgres@localhost/app\nSEED={KEY}\nDB=shop_dev\n"})
    project.configure(copy=[".env"], not_secret=["SEED"])
    project.task("a", f"echo Authorization postgres {KEY} >a.txt; echo Added db/postgres.py for shop_dev")
    check = "test $TRI_ATTEMPT = 2 || { grep ^DB= .env; exit 1; }"
    project.task("b", depends_on=["a"], verify=check)
    project.dispatch(env={"TOKEN_HEADER": "Authorization"})
    assert "Added db/postgres.py for shop_dev" in project.prompts("b")[0]
    assert "DB=shop_dev" in project.prompts("b")[1]
    assert "[redacted]" not in (project.run_folder / "journal.jsonl").read_text()
