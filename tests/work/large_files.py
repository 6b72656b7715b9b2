"""Small files that stand for huge tables."""

import io
import zipfile

import xlsxwriter

_SHEET = "xl/worksheets/sheet1.xml"


def far_corner():
    """Two cells, between which lie 90 million."""
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("CL1000000", 2)
    return content.getvalue()


def padded_workbook(mebibytes):
    """Its sheet has that much blank space."""
    source, content = zipfile.ZipFile(io.BytesIO(far_corner())), io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        for name in source.namelist():
            book.writestr(name, source.read(name) + b" " * (mebibytes << 20) * (name == _SHEET))
    return content.getvalue()
