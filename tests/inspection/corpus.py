"""Ordinary text, written for these tests by a model. None of it may raise an alarm."""
# ruff: noqa: E501, RUF001

ORDINARY = {
    "English": "Hi Kim,\r\n\r\n\tYour order (#17) “shipped” — that’s 5\u00a0kg & <2 days.\n\n\n-- \nBilling",
    "French": "Bonjour\u202f! Le remboursement de 1\u202f250,00\u00a0€ a été effectué.",
    "Vietnamese, decomposed": "Tie\u0302\u0301ng Vie\u0323\u0302t",
    "Russian": "Здравствуйте! Пишите на ivan@пример.рф или https://магазин.ru/заказ.",
    "Greek": "Καλημέρα, δείτε το https://παράδειγμα.gr σήμερα.",
    "Persian": "می\u200cخواهم کتاب\u200cها و کار\u200cها را در ۱۴۰۵\u200cام و PDF\u200cها ببینم. ه\u200d.ش",
    "Urdu": "\u0600۱۲ آپ کا آرڈر بھیج دیا گیا ہے۔",
    "Arabic": "مَرْحَبًا، طلبك رقم \u061c١٢٣ جاهز \u06dd٧",
    "Hebrew": "שלום!\u200f אני לומד C++\u200e היום. יְרוּשָׁלַ\u034fִם",
    "Hindi": "क्\u200dष और क्\u200cष, आपका ऑर्डर भेज दिया गया है।",
    "Marathi": "दर्\u200dया",
    "Bengali": "র\u200d্যাব",
    "Sinhala": "ශ්\u200dරී ලංකා",
    "Malayalam": "അവന്\u200d വന്നു",
    "Kannada": "ಸಾಫ್ಟ್\u200cವೇರ್",
    "Thai": "สวัสดี\u200bครับ ติดต่อ a@example.comครับ",
    "Khmer": "សួស្តី\u200bពិភពលោក",
    "Burmese": "မင်္ဂလာပါ\u200bခင်ဗျာ",
    "Mongolian": "ᠮᠣᠩᠭ\u180bᠣᠯ ᠬᠠᠷ\u180eᠠ",
    "Japanese": "葛\U000e0100飾区\u3000辻\U000e0101様、https://example.comをご覧ください。",
    "Chinese": "您的订单已发货，请联系 li@例子.中国。",
    "Korean": "kim@example.com으로 보내 주세요.",
    "Amharic": "ሰላም ለዓለም።",
    "mathematics": "A ∩\ufe00 B ≤ ∞",
    "emoji": "❤\ufe0f ☺\ufe0e ©\ufe0f 👍🏽 🇩🇪 👨\u200d👩\u200d👧\u200d👦 👩🏽\u200d💻 🏳\ufe0f\u200d🌈 🏃\u200d♀\ufe0f\u200d➡\ufe0f",
    "keycaps": "1\ufe0f\u20e3 #\ufe0f\u20e3",
    "Scotland": "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
}

NEWSLETTER_TEXT = """The January sale starts today

Hi Kim, boots are 20% off until 31 January.
https://shop.example.test/sale

Questions? Write to help@example.test.
Example Ltd, 1 High Street, Leeds. © 2027
"""

NEWSLETTER_HTML = f"""<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.0 Transitional//EN" "http://www.w3.org/TR/xhtml1/x.dtd">
<html xmlns="http://www.w3.org/1999/xhtml"><head><title>Example</title>
<meta http-equiv="Content-Type" content="text/html; charset=UTF-8">
<!--[if gte mso 9]><xml><o:OfficeDocumentSettings><o:AllowPNG/><o:PixelsPerInch>96</o:PixelsPerInch>
</o:OfficeDocumentSettings></xml><![endif]-->
<style>td {{ justify-content: "x" }} li:before {{ content: "\\2022" }} @media (max-width: 600px) {{ a > b {{ }} }}</style>
</head><body style="margin:0"><!-- Header: do not edit below this line -->
<div style="display:none">The January sale starts today{"&#847;&zwnj;&nbsp;" * 90}</div>
{'<table role="presentation">   <tr>   <td align="center">   ' * 14}
<a href="https://click.mailer.test/1">View this email in your browser</a>
<a href="https://click.mailer.test/2"><img src="https://cdn.example.test/logo.png" alt="Example logo"></a>
<!--[if mso]><table><tr><td width="600"><![endif]-->
<h1>The January sale starts&nbsp;today</h1><p>Hi Kim, <b>boots</b> are <span>20</span>% off until 31&nbsp;January!</p>
<!--[if !mso]><!--><a href="https://click.mailer.test/3">Shop now</a><!--<![endif]-->
<a href="https://shop.example.test/sale">www.Example.test</a> <a href="https://cdn.example.test/t.pdf">terms.pdf</a>
{"</td>   </tr>   </table>   " * 14}
<p>Questions? Write to <a href="mailto:help@example.test?subject=Hi">help@example.test</a>.</p>
<p>Example Ltd, 1 High Street, Leeds. &copy; 2027 <a href="https://click.mailer.test/4">Unsubscribe</a></p>
</body></html>"""
