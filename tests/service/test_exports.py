def test_the_exports_run_and_a_question_stays_text(service, run_r):
    user = service.client("exporter")
    chat = user.chat("trial")
    user.patch(f"/api/v1/chats/{chat}", json={"title": '`r stop("title")` <b>\nstop("line")'})
    service.endpoint.script('cat("```", nrow(read.csv("file_1.csv")))', 'stop("never")')
    user.finish(question='Count\n```\n`r stop("inline")`\n```{r}\nstop("chunk")\n```<script>', chat=chat)
    user.finish(question="Fail", chat=chat, attempts=1)
    exports = {kind: user.get(f"/api/v1/chats/{chat}/export?format={kind}").text for kind in ("R", "Rmd", "html")}
    (rmd := service.folder / "chat.Rmd").write_text(exports["Rmd"])
    data = service.folder / "trial.csv"
    assert run_r(exports["R"], [data]).stdout == "``` 48"
    knitted = run_r(
        'knitr::opts_chunk$set(error = FALSE); writeLines(readLines(knitr::knit("chat.Rmd", quiet = TRUE)))',
        [data, rmd],
    )
    assert (knitted.outcome, "## ``` 48" in knitted.stdout) == ("ok", True)
    assert "<script>" not in exports["html"] and "<b>" not in exports["html"]
