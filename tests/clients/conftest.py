import json

import pytest

from tests.project import Project
from tests.standins import clouds, hub
from tests.standins.server import StandIn


class Machine(Project):
    """A project with a home folder of its own, and so its own caches, profiles and logins."""

    def __init__(self, folder, provider, dead_end):
        (folder / "project").mkdir()
        (folder / "tmp").mkdir()
        super().__init__(folder / "project", provider, dead_end, folder / "home")
        # The metadata servers are switched on, and moved to where a request for them would show.
        metadata = f"127.0.0.1:{dead_end.port}"
        self.env = {
            **dict.fromkeys(("AWS_EC2_METADATA_DISABLED", "NO_GCE_CHECK")),
            **dict.fromkeys(("GCE_METADATA_IP", "GCE_METADATA_HOST"), metadata),
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": dead_end.url,
            "AZURE_POD_IDENTITY_AUTHORITY_HOST": dead_end.url,
            "TMPDIR": folder / "tmp",
        }

    def at_home(self, name, text):
        return self.write(self.home / name, text)

    def sign_in(self):
        """As a developer has: an AWS profile that assumes a role, and gcloud's login."""
        self.at_home(
            ".aws/config",
            f"""
            [default]
            region = eu-west-3
            role_arn = arn:aws:iam::123456789012:role/developer
            source_profile = me
            [profile me]
            aws_access_key_id = {clouds.AWS_USER}
            aws_secret_access_key = {clouds.LOGIN}
            """,
        )
        login = {"type": "authorized_user", "client_id": "me", "quota_project_id": "acme-ai"}
        login |= dict.fromkeys(("client_secret", "refresh_token"), clouds.LOGIN)
        self.at_home(".config/gcloud/application_default_credentials.json", json.dumps(login))
        return self

    def clone(self, other):
        other.commit()
        self.git("clone", "-q", other.root, ".")
        return self


@pytest.fixture(scope="module")
def _servers():
    with clouds.Clouds() as provider, StandIn(refuse=True) as dead_end:
        hub.serve(provider)
        yield provider, dead_end


@pytest.fixture(scope="module")
def provider(_servers):
    return _servers[0]


@pytest.fixture(scope="module")
def machine(_servers, tmp_path_factory):
    """Makes a `Machine`."""
    made = []

    def make():
        made.append(Machine(tmp_path_factory.mktemp("machine"), *_servers))
        return made[-1]

    yield make
    for each in made:
        each.close()
