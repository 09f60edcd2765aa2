"""Labelled sentences made with Faker, for what the public sets lack: street lines, passwords and lower-case chat.

The templates were written for this project. Faker's name lists are also among the lexicon's sources, so the PERSON
figures from here are optimistic.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

LOCALES = ("en_US", "en_GB", "en_IN", "de_DE", "fr_FR", "es_MX", "it_IT", "pt_BR", "pl_PL", "nl_NL", "sv_SE", "tr_TR")
TEMPLATES = (
    "Hello, this is {PERSON}. I can't sign in with the password {SECRET} any more.",
    "Please ship the replacement to {US_STREET} and tell {PERSON} it is on its way.",
    "{PERSON} moved last spring; {US_STREET} is the new place.",
    "Billing: {US_STREET}. Card on file {CREDIT_CARD}, phone {PHONE}.",
    "The courier left it outside {US_STREET}, according to {PERSON}.",
    "Your temporary password is {SECRET}. Change it after your first login.",
    "I typed {SECRET} as my password and it was refused.",
    "username: {EMAIL}\npassword: {SECRET}",
    "Could you reset it? The old passphrase was '{SECRET}'.",
    "Login failed for {EMAIL} (password {SECRET}) from the office.",
    "Here is the access token you wanted: {TOKEN}",
    "Authenticate with security token {TOKEN} before noon.",
    "The API key is {TOKEN}, keep it safe.",
    "Wire the deposit to {IBAN}, in the name of {PERSON}.",
    "Applicant {PERSON}, SSN {SSN}, can be reached on {PHONE}.",
    "You can get hold of me at {PHONE} or {EMAIL}.",
    "Charge {CREDIT_CARD} for the balance.",
    "{PERSON} was discharged on {DATE}; chart number {MRN}.",
    "Pull up the labs from {DATE} for medical record {MRN}.",
    "Forward the contract to {PERSON} before the meeting.",
    "can u add {LOWER_CASE_PERSON} to the booking",
    "hey my name is {LOWER_CASE_PERSON} and my order is late",
)
DATE_FORMATS = ("%Y-%m-%d", "%m/%d/%Y", "%d.%m.%Y", "%B %d, %Y", "%d %b %Y")


def generate_samples(count: int, seed: int) -> Iterator[dict[str, Any]]:
    from faker import Faker

    Faker.seed(seed)
    fakers = Faker(list(LOCALES))
    us = fakers["en_US"]

    def pick_faker() -> Any:
        return fakers[us.random_element(LOCALES)]

    def generate_person() -> str:
        locale = pick_faker()
        return f"{locale.first_name()} {locale.last_name()}"

    generators: dict[str, Callable[[], str]] = {
        "PERSON": generate_person,
        "LOWER_CASE_PERSON": lambda: generate_person().lower(),
        "US_STREET": us.street_address,
        "SECRET": lambda: us.password(us.random_int(8, 16), special_chars=us.boolean()),
        "TOKEN": lambda: us.random_element((us.sha1, us.uuid4, lambda: us.password(24, special_chars=False)))(),
        "PHONE": lambda: pick_faker().phone_number(),
        "EMAIL": lambda: pick_faker().email(),
        "CREDIT_CARD": us.credit_card_number,
        "IBAN": lambda: fakers[us.random_element(("en_GB", "de_DE", "fr_FR", "it_IT", "pl_PL", "nl_NL"))].iban(),
        "SSN": us.ssn,
        "DATE": lambda: us.date(us.random_element(DATE_FORMATS), end_datetime=1_750_000_000),
        "MRN": lambda: us.bothify(us.random_element(("########", "??-######", "###-###-###"))).upper(),
    }
    for number in range(count):
        text, spans = "", []
        for index, part in enumerate(re.split(r"\{(\w+)\}", TEMPLATES[number % len(TEMPLATES)])):
            value = generators[part]() if index % 2 else part
            if index % 2:
                label = "SECRET" if part == "TOKEN" else part
                spans.append({"start": len(text), "end": len(text) + len(value), "label": label})
            text += value
        yield {"text": text, "spans": spans}
