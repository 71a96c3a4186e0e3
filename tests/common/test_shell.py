import pytest

from sgr_cli.common.shell import command_line


@pytest.mark.parametrize(
    ("platform", "expected"),
    [
        ("linux", r"sgr fix 'my data\a.csv' --out 'b\c.csv'"),
        ("win32", r'sgr fix "my data\a.csv" --out b\c.csv'),
    ],
)
def test_a_suggested_command_is_quoted_for_the_users_shell(monkeypatch, platform, expected):
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", platform)
        line = command_line("sgr", "fix", r"my data\a.csv", "--out", r"b\c.csv")
    assert line == expected
