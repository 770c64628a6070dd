"""What the image for reading documents adds to the default one."""

PACKAGES = (
    "apt:fonts-urw-base35",
    "apt:tesseract-ocr",
    "apt:tesseract-ocr-eng",
    "apt:tesseract-ocr-osd",
    "apt:tesseract-ocr-script-latn",
    "pip:chardet==7.7.0",
    "pip:click==8.5.1",
    "pip:et-xmlfile==2.0.0",
    "pip:firecrawl-anydoc==0.2.5",
    "pip:lxml==6.1.3",
    "pip:olefile==0.47",
    "pip:openpyxl==3.1.5",
    "pip:pillow==13.0.0",
    "pip:pypdfium2==5.16.1",
    "pip:python-calamine==0.11.0",
    "pip:python-oxmsg==0.0.2",
    "pip:python-pptx==1.0.2",
    "pip:typing-extensions==4.16.0",
    "pip:xlrd==2.0.2",
    "pip:xlsxwriter==3.3.7",
)
