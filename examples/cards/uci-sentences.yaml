# Review sentences from three sites, one file each. Add --encoder Xenova/all-MiniLM-L6-v2 for a
# pretrained encoder in place of hashed words.
name: uci-sentences
credit: Kotzias, Denil, de Freitas and Smyth 2015, Sentiment Labelled Sentences, UCI Machine Learning Repository
source:
  - {path: data/uci-sentences/amazon_cells_labelled.txt, site: amazon}
  - {path: data/uci-sentences/yelp_labelled.txt, site: yelp}
  - {path: data/uci-sentences/imdb_labelled.txt, site: imdb}
read: {separator: tab, names: [sentence, sentiment], quotes: text}
label: sentiment
columns:
  sentence: {kind: text}
roles: {target: amazon, attacker: yelp, third_party: imdb}
sites: {amazon: 1000, yelp: 1000, imdb: 1000}
