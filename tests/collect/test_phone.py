"""`roofwatch run --adb`. The phone is a stand-in: its `adb shell` is this computer's shell."""

from pathlib import Path

import pytest

from tests.logs import observer

ADB = """[ "$1" = -s ] && { echo "$2" > chosen; shift 2; }
case $1 in
  devices) printf 'List of devices attached\\n'; cat devices ;;
  get-state) [ -e unplugged ] && { echo "error: device '$(cat chosen)' not found"; exit 1; }; echo device ;;
  shell) shift; exec sh -c "$*" ;;
esac"""
# Each reading takes the next temperature, until one is left.
DUMPSYS = """case $1 in
  battery) printf '  level: 80\\n  temperature: %s\\n' $(head -1 heat); [ $(wc -l < heat) = 1 ] || sed -i 1d heat ;;
  thermalservice) echo "Thermal Status: $(cat status)" ;;
esac"""
EXPORT = "--model_path=llama3_1B_kv_sdpa_xnn_qe_4_32.pte"


@pytest.fixture
def phone(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ANDROID_SERIAL", raising=False)
    monkeypatch.setattr("roofwatch.collect.phone.COOLING_POLL_S", 0)
    program("adb", ADB)
    program("dumpsys", DUMPSYS)
    program("getprop", "cat properties")
    program("llama_main", f"""printf '%s\\n' "$@" > arguments; echo '{observer(100, 1500)}'""")
    files = {
        "devices": "R5CX1234ABC\tdevice\n",
        "properties": "[ro.product.model]: [SM-S928B]\r\n[ro.soc.model]: [SM8650]\r\n",
        "heat": "300\n",
        "status": "0",
    }
    for name, text in files.items():
        Path(name).write_text(text)


def test_a_phone_names_itself_and_the_export_names_the_model(roofwatch, phone):
    prompt = "it's $HOME; `two` words"
    outcome = roofwatch(
        "run", "--adb", "--repeat", 2, "--json", "--", "llama_main", EXPORT, "--prompt", prompt
    )
    assert [(run["shape"], run["quant"], run["device"], run["machine"]) for run in outcome.json["runs"]] == [
        ("Llama-3.2-1B", "8da4w", "Snapdragon 8 Gen 3 CPU", "SM-S928B-1bfd9b")
    ] * 2
    assert outcome.json["verdict"]["status"] == "normal"
    assert Path("arguments").read_text().splitlines() == [EXPORT, "--prompt", prompt]


def test_the_product_names_a_chip_that_does_not_name_itself(roofwatch, phone):
    Path("properties").write_text("[ro.product.model]: [SM-S928B]\n[ro.soc.model]: []\n")
    (run,) = roofwatch("run", "--adb", "--json", "--", "llama_main", EXPORT).json["runs"]
    assert "8 Gen 3" in run["device"]


def test_two_phones_of_one_product_are_two_machines(roofwatch, phone):
    Path("devices").write_text("one\tdevice\n192.168.1.5:5555\tdevice\n")
    assert (
        "2 phones are connected: one, 192.168.1.5:5555" in roofwatch("run", "--adb", "--", "llama_main").err
    )
    for serial in ("one", "192.168.1.5:5555"):
        assert roofwatch("run", "--serial", serial, "--", "llama_main", EXPORT).status == 0
        assert Path("chosen").read_text().strip() == serial
    assert roofwatch("sql", "SELECT count(DISTINCT machine) FROM runs", "--json").json["rows"] == [[2]]


@pytest.mark.parametrize(
    ("listed", "arguments", "said"),
    [
        ("", ("--", "llama_main"), "No phone is connected"),
        ("A\tunauthorized\n", ("--", "llama_main"), "accept USB debugging"),
        ("A\tno permissions (user in plugdev group)\n", ("--", "llama_main"), "udev"),
        ("A\tdevice\n", ("--serial", "B", "--", "llama_main"), "No phone has the serial 'B'"),
        ("A\tdevice\n", ("--", "./nowhere"), "was not found on the phone"),
    ],
)
def test_what_stops_a_run_is_named(roofwatch, phone, listed, arguments, said):
    Path("devices").write_text(listed)
    outcome = roofwatch("run", "--adb", *arguments)
    assert (outcome.status, said in outcome.err) == (2, True)


def test_an_unplugged_phone_keeps_its_runs_and_not_its_serial(roofwatch, phone, program):
    program("llama_main", f"echo '{observer()}'; [ -e ran ] && touch unplugged && adb get-state; touch ran")
    outcome = roofwatch(
        "run", "--adb", "--repeat", 4, "--log", "sent.log", "--json", "--", "llama_main", EXPORT
    )
    assert (outcome.status, len(outcome.json["runs"])) == (2, 2)
    assert "the phone is no longer connected" in outcome.json["error"]
    assert "device 'SERIAL' not found" in Path("sent.log").read_text()


def test_it_waits_for_the_phone_to_cool(roofwatch, phone):
    Path("heat").write_text("320\n390\n380\n345\n328\n400\n")
    outcome = roofwatch("run", "--adb", "--repeat", 2, "--log", "sent.log", "--", "llama_main", EXPORT)
    assert "for the phone to cool" in outcome.err
    assert [line[17:] for line in Path("sent.log").read_text().splitlines() if "battery went" in line] == [
        "the battery went from 32 to 39 C",
        "the battery went from 32.8 to 40 C",
    ]


def test_a_hot_phone_explains_a_slow_run(roofwatch, phone, program):
    Path("status").write_text("3")
    program("llama_main", f"echo '{observer(300, 20_000)}'")
    outcome = roofwatch("run", "--adb", "--", "llama_main", EXPORT)
    assert "the phone was throttling: its thermal status reached 3 of 6" in outcome.out.lower()
