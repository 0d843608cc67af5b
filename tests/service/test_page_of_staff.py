"""The pages of reviewers and admins, in a browser."""

import re
from pathlib import Path

from playwright.sync_api import expect

from tests.support.browser import photograph


def test_a_request_a_return_a_second_request_and_a_release(service, visit):
    author = visit(service, "clinician")
    rows = 'd <- read.csv("file_1.csv"); boxplot(crp ~ sex, d); print(head(d, 3))'
    counts = """d <- read.csv("file_1.csv"); n <- as.data.frame(table(sex = d$sex), responseName = "n"); print(n)
        barplot(n$n, names.arg = n$sex); cat("Answer: The ward has", nrow(d), "patients.")"""
    service.endpoint.script(*[rows] * 3, *[counts] * 3)
    author.get_by_label("ward").check()
    expect(author.get_by_text("held until a reviewer releases")).to_be_visible()
    author.get_by_label("Ask your question").fill("Plot CRP by sex")
    author.get_by_role("button", name="Ask", exact=True).click()
    expect(author.locator(".invented").get_by_role("img")).to_have_js_property("naturalWidth", 910)
    author.get_by_label("Tell the reviewer").fill("For the ward's <b>annual</b> report.")
    photograph(author, "draft")
    author.get_by_role("button", name="Request release").click()
    expect(author.get_by_text("Held for review.", exact=True)).to_be_visible()

    reviewer = visit(service, "steward", "reviewer")
    reviewer.get_by_role("link", name=re.compile(r"Reviews ?\d+ waiting")).click()
    reviewer.get_by_role("link", name="Plot CRP by sex").click()
    expect(reviewer.get_by_text("For the ward's <b>annual</b> report.")).to_be_visible()
    expect(reviewer.locator("section.card").first).to_contain_text(re.compile("Fails the checks.*ZX-4100", re.DOTALL))
    reviewer.get_by_role("button", name="Withhold: Printed output").click()
    reviewer.get_by_label("A comment for the author").fill("It lists patients. Please give counts.")
    photograph(reviewer, "review")
    reviewer.get_by_role("button", name="Withhold it").click()
    expect(reviewer.get_by_text("Withheld by steward")).to_be_visible()
    reviewer.get_by_role("button", name="Return the request").click()

    expect(author.get_by_text("It lists patients. Please give counts.")).to_be_visible()
    expect(author.locator(".failure", has_text="The result was withheld")).to_contain_text("Printed output: Rows or")
    expect(author.locator("h3.good")).to_have_count(0)
    photograph(author, "returned")
    author.get_by_label("Ask a follow-up").fill("Give counts instead")
    author.keyboard.press("Enter")
    second = author.locator(".turn").nth(1)
    second.get_by_label("Tell the reviewer").fill("Now with counts only.")
    second.get_by_role("button", name="Request release").click()
    expect(second.get_by_text("Held for review.", exact=True)).to_be_visible()

    reviewer.get_by_role("link", name="See the other requests").click()
    expect(reviewer.get_by_role("row", name="Plot CRP by sex")).to_contain_text("Returned by steward")
    photograph(reviewer, "reviews")
    reviewer.get_by_role("link", name="Give counts instead").click()
    expect(reviewer.locator("details.card")).to_contain_text("It lists patients")
    reviewer.get_by_role("button", name="Release all that passed").click()
    expect(reviewer.get_by_text("Released by steward").first).to_be_visible()
    reviewer.get_by_role("button", name="Release: plots/").click()
    expect(reviewer.locator("main").get_by_text("Every item is decided")).to_be_visible()
    photograph(reviewer, "review-second")

    expect(second.get_by_text("all of it was released")).to_be_visible()
    expect(second.locator(".answer:visible")).to_have_text("The ward has 48 patients.")
    assert "ZX-41" not in author.content()
    photograph(author, "released")
    with author.expect_download() as download:
        second.get_by_role("link", name="RO-Crate").click()
    assert b"ro-crate-metadata.json" in Path(download.value.path()).read_bytes()


def test_the_first_of_two_reviewers_is_told_that_their_part_is_done(stewarded, visit):
    run = stewarded.client("second-opinion").held(script='cat("fine")', data=["ward"])
    stewarded.change_policy("require_review = true", "require_review = true\nmin_reviewers = 2")
    try:
        page = visit(stewarded, "first-of-two", "reviewer")
        page.goto(f"{stewarded.url}/#reviews/{run['id']}")
        page.get_by_role("button", name="Release all that passed").click()
        expect(page.locator("main").get_by_text("You would release 3, which another reviewer")).to_be_visible()
        expect(page.get_by_role("button", name="Release all that passed")).to_have_count(0)
        photograph(page, "first-of-two")
    finally:
        stewarded.change_policy("min_reviewers = 2\n", "")


def test_a_reviewer_answers_a_held_choice(service, visit):
    author, reviewer = visit(service, "registrar"), visit(service, "consultant", "reviewer")
    service.endpoint.script("""d <- read.csv("file_1.csv")
        cat("Answer:", sum(d$arm %in% choose_labels("Which arms had the drug?", d$arm) &
            d$sex %in% choose_labels("Which are women?", d$sex, guess = "F")), "women")""")
    author.get_by_label("ward").check()
    author.get_by_label("Ask your question").fill("How many women had the drug?")
    author.keyboard.press("Enter")
    expect(author.get_by_text("only a reviewer can answer")).to_be_visible()
    expect(author.get_by_role("checkbox", name="F", exact=True)).to_be_checked()
    photograph(author, "choices-held")
    author.get_by_label("Tell the reviewer").fill("For a grant.")
    author.get_by_role("button", name="Request release").click()
    expect(author.get_by_text("Held for review.", exact=True)).to_be_visible()

    reviewer.get_by_role("link", name="Reviews").click()
    reviewer.get_by_role("link", name="How many women").click()
    reviewer.get_by_role("checkbox", name="Plimmer 24").check()
    photograph(reviewer, "choices-review")
    reviewer.get_by_role("button", name="Finish the analysis").click()
    reviewer.get_by_role("button", name="Release: The answer").click()
    photograph(reviewer, "choices-reviewed")
    expect(author.locator(".answer:visible")).to_have_text("12 women")
    assert "Plimmer" not in author.content()
    photograph(author, "choices-released")


def test_the_admin_page(service, visit):
    user = service.client("registry-analyst")
    service.endpoint.script('d <- read.csv("file_1.csv"); boxplot(crp ~ arm, d)')
    user.finish(question="Plot CRP by arm", data=["trial"], attempts=1)
    asleep = user.submit(script="Sys.sleep(3600)", data=["trial"])
    page = visit(service, "operator", "admin", groups=[])
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("link", name="Admin").click()
    page.get_by_label("Name", exact=True).fill("new-colleague")
    page.get_by_label("Groups").fill("clinic, <b>lab</b>")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("row", name="new-colleague")).to_contain_text("<b>lab</b>, clinic")
    page.get_by_role("button", name="Sign-in link: new-colleague").click()
    expect(page.get_by_role("alert")).to_contain_text("mergen-sandbox user link new-colleague")
    photograph(page, "admin-users")
    page.get_by_role("button", name="Revoke: new-colleague").click()
    expect(page.get_by_role("row", name="new-colleague")).to_contain_text("revoked")

    page.get_by_role("link", name="Tokens").click()
    page.get_by_label("Purpose").fill("Monitoring")
    page.get_by_label("Reaches").select_option("metrics only")
    page.get_by_role("button", name="Create").click()
    expect(page.get_by_role("row", name="Monitoring")).to_contain_text("metrics only")
    bearer = {"Authorization": f"Bearer {page.locator('pre').inner_text()}"}
    photograph(page, "admin-tokens")
    assert service.client().get("/metrics", headers=bearer).status_code == 200
    page.get_by_role("button", name="Revoke: Monitoring").click()
    expect(page.get_by_role("row", name="Monitoring")).to_have_count(0)
    assert service.client().get("/metrics", headers=bearer).status_code == 401

    page.get_by_role("link", name="Data sets").click()
    expect(page.locator(".card").last).to_contain_text("results are held for review")
    photograph(page, "admin-data")
    page.get_by_role("link", name="The codebook of trial").click()
    expect(page.get_by_label("Codebook")).to_contain_text("patient_id")
    expect(page.get_by_role("row", name="registry-analyst A request")).to_contain_text("matches the log")
    assert not re.search("Zorvax|Plot CRP", page.content())
    photograph(page, "admin-sent")

    page.get_by_role("link", name="Queue").click()
    expect(page.get_by_role("row", name="registry-analyst").filter(has_text="running")).to_be_visible()
    photograph(page, "admin-queue")
    page.get_by_role("button", name="Cancel: the run of registry-analyst").click()
    assert user.ended(asleep)["state"] == "cancelled"
    page.get_by_role("link", name="Storage").click()
    delete = page.get_by_role("button", name="Delete: the run of registry-analyst")
    expect(delete).to_have_count(2)
    photograph(page, "admin-storage")
    delete.first.click()
    expect(delete).to_have_count(1)

    own = visit(service, "registry-analyst")
    own.on("dialog", lambda dialog: dialog.accept())
    own.get_by_role("link", name="Your results").click()
    own.get_by_role("button", name="Delete: ").click()
    expect(own.get_by_text("They take 0 bytes")).to_be_visible()
