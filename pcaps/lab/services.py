"""Start real servers on the lab's hosts. None reads or changes this machine's accounts."""

import random
import sys
from pathlib import Path

from pcaps.lab.network import Host
from pcaps.lab.office import GATEWAY, SERVER, STRANGER, WEB, WEB_V6, Office

USER, PASSWORD = "deploy", "sunshine7"
TUNNEL_DOMAIN = "t.example.net"
FILE_SIZES = {"big.bin": 6_000_000, **{f"page{n}.html": 300 + 170 * n * n for n in range(12)}}

# Runs a command with the lab's account files and scratch folders laid over the machine's, in a
# mount namespace that ends with it.
_PRIVATE_ACCOUNTS = """
mount --bind "$0/passwd" /etc/passwd && mount --bind "$0/shadow" /etc/shadow &&
mount --bind "$0/pam.d" /etc/pam.d && mount -t tmpfs none /var/log &&
mount -t tmpfs -o mode=755 none /run && mkdir /run/sshd && exec "$@"
"""


def _start_with_accounts(office: Office, host: Host, *words: object) -> None:
    hashed = host.run("openssl", "passwd", "-6", PASSWORD).stdout.strip()
    accounts = [("root", 0), ("sshd", 100), ("nobody", 65534), (USER, 4000)]
    lines = [f"{name}:x:{uid}:{uid}::{office.folder}:/bin/sh\n" for name, uid in accounts]
    office.write("passwd", "".join(lines))
    office.write("shadow", f"{USER}:{hashed}:20000::::::\n")
    (office.folder / "pam.d").mkdir(exist_ok=True)
    stages = ("auth", "account", "session")
    office.write("pam.d/other", "".join(f"{stage} required pam_unix.so\n" for stage in stages))
    host.start("unshare", "--mount", "sh", "-c", _PRIVATE_ACCOUNTS, office.folder, *words)


def _publish_files(office: Office) -> Path:
    root = office.folder / "www"
    root.mkdir(exist_ok=True)
    for name, size in FILE_SIZES.items():
        (root / name).write_bytes(b"netwarden\n" * (size // 10))
    return root


def make_key(office: Office, name: str) -> Path:
    key = office.folder / name
    office.server.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key)
    return key


def ssh(office: Office, port: int = 22, more_settings: str = "") -> Path:
    """Start OpenSSH on the server. Return a private key that it accepts, beside the password."""
    key = make_key(office, "id")
    settings = f"""
        Port {port}
        HostKey {make_key(office, "host_key")}
        AuthorizedKeysFile {key}.pub
        StrictModes no
        UsePAM yes
        KbdInteractiveAuthentication no
        PidFile none
        {more_settings}
    """
    config = office.write("sshd_config", settings)
    _start_with_accounts(office, office.server, "/usr/sbin/sshd", "-D", "-f", config)
    office.server.wait_for_port(port)
    return key


def ftp(office: Office) -> None:
    """Start vsftpd on the server."""
    settings = [
        "listen_ipv6=YES",
        "local_enable=YES",
        "anonymous_enable=NO",
        "seccomp_sandbox=NO",
        "isolate=NO",
        "isolate_network=NO",
        "secure_chroot_dir=/run/sshd",
        f"local_root={_publish_files(office)}",
    ]
    config = office.write("vsftpd.conf", "\n".join(settings) + "\n")
    _start_with_accounts(office, office.server, "vsftpd", config)
    office.server.wait_for_port(21)


def dialogues(office: Office) -> None:
    """Start Telnet and POP3 logins on the server."""
    office.server.start(sys.executable, Path(__file__).with_name("dialogues.py"), USER, PASSWORD)
    office.server.wait_for_port(110)


def web(office: Office, host: Host) -> None:
    """Start nginx, with TLS on 443, a password on /admin, and a login form that always fails."""
    pem = office.folder / "site.pem"
    subject = ("-subj", "/CN=www.example.com", "-keyout", pem, "-out", pem)
    host.run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject)
    users = office.write("users", f"{USER}:{{PLAIN}}{PASSWORD}\n")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    settings = f"""
        daemon off; master_process off; pid {office.folder}/{host.namespace}.pid;
        events {{ worker_connections 1000; }}
        http {{
            access_log off;
            {" ".join(f"{kind}_temp_path {office.folder};" for kind in kinds)}
            server {{
                listen [::]:80 ipv6only=off; listen [::]:443 ssl ipv6only=off;
                ssl_certificate {pem}; ssl_certificate_key {pem};
                root {_publish_files(office)};
                location /admin {{ auth_basic admin; auth_basic_user_file {users}; }}
                location /login {{ return 200 "Wrong user or password"; }}
                location /status {{ return 200 "ok"; }}
                location /upload {{ proxy_pass http://127.0.0.1/status; }}
            }}
        }}
    """
    host.start("nginx", "-e", "stderr", "-c", office.write(f"{host.namespace}.conf", settings))
    host.wait_for_port(443)


def name_server(host: Host, *options: str) -> None:
    """Start dnsmasq. It knows example.com and example.org, and denies every other name."""
    known = [f"--address=/example.com/example.org/{address}" for address in (WEB, WEB_V6)]
    alone = ("--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/#/")
    host.start("dnsmasq", *alone, *known, f"--host-record=files.example.com,{SERVER}", *options)
    host.wait_for_port(53)


def resolver(office: Office) -> None:
    """Make the gateway the office's resolver. It passes the tunnel's domain to the stranger."""
    name_server(office.gateway, f"--server=/{TUNNEL_DOMAIN}/{STRANGER}")


def look_up(host: Host, questions: list[str], server: str = GATEWAY) -> None:
    host.run("dig", f"@{server}", "+short", "+tries=1", "-f", "-", input="\n".join(questions))


def wrong_passwords(count: int) -> list[str]:
    words = ("admin", "letmein", "dragon", "qwerty", "password", "monkey", "root", "welcome")
    chance = random.Random(count)
    return [f"{chance.choice(words)}{number}" for number in range(count)]
