"""Check digits, which distinguish an issued number from a false positive."""

_DOUBLED = str.maketrans("0123456789", "0246813579")


def is_valid_luhn(digits: str) -> bool:
    summed = digits[::-2] + digits[-2::-2].translate(_DOUBLED)
    return (sum(summed.encode()) - ord("0") * len(summed)) % 10 == 0


def is_valid_iban(compact: str) -> bool:
    return int("".join(str(int(character, 36)) for character in compact[4:] + compact[:4])) % 97 == 1


def is_valid_cpf(digits: str) -> bool:
    return all(
        sum(int(digit) * (size + 1 - position) for position, digit in enumerate(digits[:size])) * 10 % 11 % 10
        == int(digits[size])
        for size in (9, 10)
    )


def is_valid_spanish_id(compact: str) -> bool:
    number = compact[:-1].translate(str.maketrans("XYZ", "012"))
    return "TRWAGMYFPDXBNJZSQVHLCKE"[int(number) % 23] == compact[-1]


def is_valid_chinese_id(compact: str) -> bool:
    values = (10 if character in "xX" else int(character) for character in reversed(compact))
    return sum(value << position for position, value in enumerate(values)) % 11 == 1


def is_valid_vin(compact: str) -> bool:
    values = compact.translate(str.maketrans("ABCDEFGHJKLMNPRSTUVWXYZ", "12345678123457923456789"))
    weights = (8, 7, 6, 5, 4, 3, 2, 10, 0, 9, 8, 7, 6, 5, 4, 3, 2)
    total = sum(int(value) * weight for value, weight in zip(values, weights, strict=True))
    return "0123456789X"[total % 11] == compact[8]
