"""The hashed folder, checked by OpenSSL itself."""

import shutil
import ssl
import subprocess

import certifi
import pytest

from lsproxy.engine import roots


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl command")
def test_every_public_root_gets_the_name_that_openssl_looks_for(tmp_path):
    certificates = roots.gather([certifi.where()])
    assert len(certificates) > 100
    for number, der in enumerate(certificates):
        (tmp_path / f"{number}.pem").write_text(ssl.DER_cert_to_PEM_cert(der))
    subprocess.run(["openssl", "rehash", tmp_path], check=True)
    theirs = {link.resolve().stem: link.stem for link in tmp_path.iterdir() if link.is_symlink()}
    assert theirs == {
        str(number): roots.subject_hash(der) for number, der in enumerate(certificates)
    }


def test_a_file_that_holds_no_certificate_adds_none(tmp_path):
    (tmp_path / "notes.pem").write_bytes(b"\xff\xfe not a certificate")
    assert roots.gather([str(tmp_path), str(tmp_path / "gone.pem")]) == roots.gather([])
