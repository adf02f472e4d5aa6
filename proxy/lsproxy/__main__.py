from lsproxy.cli import main

main(prog_name="lsproxy")
