MS: {_target_: simstudy.quantifiers.MS}
PACC: {_target_: simstudy.quantifiers.PACC}
QuaPy SMM: {_target_: quapy_methods.smm}
