"""Reading an Outlook .msg file."""

from pathlib import Path

from oxmsg import Message

from extractors import mail, web
from extractors.result import Result


def read(path: Path, result: Result) -> None:
    message = Message.load(str(path))
    sent = {name.lower(): value for name, value in message.message_headers.items()}
    everyone = ", ".join(f"{each.name} <{each.email_address}>" for each in message.recipients)
    headers = {
        "From": message.sender,
        # Without the headers that were sent, the library cannot tell To from Cc.
        **({"To": sent["to"], "Cc": sent.get("cc")} if "to" in sent else {"Recipients": everyone}),
        "Date": sent.get("date") or message.sent_date,
        "Subject": message.subject,
    }
    lines = [f"{name}: {' '.join(str(value).split())}" for name, value in headers.items() if value]
    plain = (message.body or "").rstrip("\0")
    body, asides = web.text_of(message.html_body or "", result)
    # A plain body gives struck words as current.
    if not result.struck_passages:
        body = body or plain
        asides += mail.only_in_plain(plain, body)
    if not body.strip():
        result.gap("the body of the mail", "it is empty, or is stored only as RTF")
    result.add("", "\n".join([*lines, "", body]))
    for location, text in asides:
        result.add(location, text)
    for number, attachment in enumerate(message.attachments, 1):
        name = (attachment.file_name or f"attachment {number}").rstrip("\0")
        if attachment.attached_by_value and attachment.file_bytes is not None:
            result.attach(name, attachment.file_bytes)
        else:
            result.gap(name, "it is a link or an embedded Outlook item")
