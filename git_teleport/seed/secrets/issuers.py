"""The shapes that issuers gave their tokens so that they can be recognised.

A row is a kind, its prefixes, and a pattern for the rest. A token is at least 20 bytes long. A
prefix that starts with `*` may be in the middle of one. Keys that are meant to be published, such
as Stripe's pk_live_, are not here.
"""

ALPHABETS = {
    "%a": "[A-Za-z0-9]",
    "%b": "[A-Za-z0-9+/=]",
    "%c": "[A-Z0-9]",
    "%h": "[0-9a-fA-F]",
    "%u": "[A-Za-z0-9_-]",
}

SHAPES = r"""
a 1Password secret key | A3- | %c{6}-%c{5,6}-?%c{5}-%c{5}-%c{5}-%c{5}
a 1Password token | ops_eyJ | %b{100,}
an Adafruit key | aio_ | %a{28}
an Adobe secret | p8e- | %u{32}
an age key | AGE-SECRET-KEY-1 AGE-SECRET-KEY-PQ-1 | %c{58,}
an Airtable token | pat | %a{14}\.%h{64}
an Aiven password | AVNS_ | %u{19,}
an Alibaba access key | LTAI | %a{20}
an Apify token | apify_api_ | %a{36,}
an Artifactory token | AKCp cmVmdGtu | %a{56,69}(?!%a)
an Atlassian token | ATATT3 ATCTT3 | [A-Za-z0-9_=-]{100,}
an AWS access key | AKIA ASIA ABIA ACCA | %c{16}
an AWS Bedrock key | ABSKQmVkcm9ja bedrock-api-key- | %b{80,}
an AWS AppSync key | da2- | [a-z0-9]{26}
an Azure client secret | *7Q~ *8Q~ | [A-Za-z0-9_~.-]{31,34}(?!%u)
an Azure key | *JQQJ99 | %a{22,26}(?!%a)
a Bitbucket token | ATBB | %a{32}
a Bitbucket token | BBDC- | %b{40,}
a Brevo key | xkeysib- xsmtpsib- | %h{64}-%a{16}
a Buildkite token | bkua_ bkaa_ bkct_ | %a{40,}
a CircleCI token | CCIPAT_ CCIPRJ_ | %a{20,24}_%h{40}
a Clojars token | CLOJARS_ | %a{60}
a Cloudflare token | cfut_ cfat_ cfk_ | %a{48}
a Cloudflare token | v1.0- | %h{24}-%h{146}
a Contentful token | CFPAT- | %u{43,}
a crates.io token | cio | (?=[a-z]{0,15}[A-Z0-9])(?=[A-Za-z]{0,31}[0-9])%a{32}
a Databricks token | dapi dose | %h{32}
a Deno token | ddp_ ddw_ ddo_ | %a{36}
a DigitalOcean token | dop_v1_ doo_v1_ dor_v1_ | %h{64}
a Discord webhook | discord.com/api/webhooks/ discordapp.com/api/webhooks/ | [0-9]{17,20}/%u{60,}
a Docker token | dckr_pat_ dckr_oat_ | %u{27,}
a Docker Swarm token | SWMTKN-1- | %a{40,60}-%a{25}
a Doppler token | dp.pt. dp.st. dp.ct. dp.sa. dp.scim. dp.audit. | (?:%u{2,35}\.)?%a{40,}
a Dropbox token | sl. sl.u. | %u{130,}
a Duffel token | duffel_live_ duffel_test_ | %u{43,}
a Dynatrace token | dt0c01. dt0s01. dt0s02. dt0s16. | %a{8,24}\.%a{64}
an EasyPost key | EZAK EZTK | %a{54}
a Facebook token | EAAB EAAC EAAD EAAE EAAF EAAG EAAM | (?!%a{0,99}AAA)%a{100,}+(?![+/=])
a Figma token | figd_ figp_ figu_ | %u{40,}
a Flutterwave key | FLWSECK- FLWSECK_TEST- | %a{32}-X
a Fly.io token | fo1_ | %u{43}
a Fly.io token | fm1a_ fm1r_ fm2_ | %b{100,}
a Frame.io token | fio-u- | %u{64,}
a git-teleport hub token | gtp_ | %u{40,}
a GitHub token | ghp_ gho_ ghu_ ghs_ ghr_ | %a{36,}
a GitHub fine-grained token | github_pat_ | [A-Za-z0-9_]{60,}
a GitLab token | glpat- gldt- glrt- glrtr- glcbt- glptt- glft- glimt- | %u{20,}
a GitLab token | glagent- gloas- glsoat- glffct- glwt- GR1348941 | %u{20,}
a Google API key | AIza | %u{35}
a Google OAuth secret | GOCSPX- | %u{28,}
a Google OAuth token | ya29. | (?:[a-z]\.)?%u{50,}
a Google OAuth token | 1//0 | %u{60,}
a Grafana token | glc_ eyJrIjoi | %b{32,}
a Grafana token | glsa_ | %a{32}_%h{8}
a Harness token | pat. sat. | %u{22}\.%a{24}\.%a{20}
a Heroku token | HRKU- | %u{36,}
a HubSpot token | pat-na1- pat-na2- pat-eu1- | %h{8}-[0-9a-f-]{27}
a Hugging Face token | hf_ api_org_ | %a{34}
an Infracost key | ico- | %a{32}
a JSON web token | eyJ | %u{12,400}+\.eyJ%u{10,}+\.%u{40,}
a LangSmith key | lsv2_pt_ lsv2_sk_ | %h{32}_%h{10}
a Linear key | lin_api_ lin_oauth_ | %a{40,}
a Mailgun key | key- | (?<!-key-)%h{32}
a Mapbox token | sk.eyJ | %u{40,400}+\.%u{20,}
a model provider's API key | sk-ant- | [a-z]{3,5}[0-9]{2}-%u{32,}
a model provider's API key | sk-proj- sk-svcacct- sk-admin- sk-service- sk-None- | %u{32,}
a model provider's API key | sk- | (?:%a{48}|%h{32})(?!%u)
a model provider's API key | sk-or-v1- gsk_ xai- pplx- csk- | %a{48,}
a model provider's API key | nvapi- tgp_v1_ | %u{43,}
a model provider's API key | r8_ | %a{37}
a Netlify token | nfp_ nfc_ nfo_ nfu_ nfb_ | %a{36,}
a New Relic key | NRAK- NRAA- NRII- NRIQ- | %u{25,}
a Notion token | ntn_ | %a{43,}
a Notion token | secret_ | (?=[A-Za-z]{0,42}[0-9])%a{43}
an npm token | npm_ | %a{36}
a NuGet key | oy2 | [a-z0-9]{43}
an Octopus key | API- | (?=[A-Z]{0,25}[0-9])%c{26,32}(?!%u)
an OpenShift token | sha256~ | %u{43}
a Pinecone key | pcsk_ | %a{5,7}_%a{50,}
a PlanetScale credential | pscale_tkn_ pscale_pw_ pscale_oauth_ | %u{32,}
a PostHog key | phx_ | %a{43,}
a Postman key | PMAK- | %h{24}-%h{34}
a Prefect key | pnu_ pnb_ | %a{36}
a Pulumi token | pul- | %h{40}
a PyPI token | pypi-AgE | %u{50,}
a ReadMe key | rdme_ | %a{70}
a Render key | rnd_ | (?=[A-Za-z]{0,27}[0-9])%a{28}
a Resend key | re_ | (?=[A-Za-z_]{0,32}[0-9])%a{8}_%a{24}
a Rootly token | rootly_ | %h{64}
a RubyGems key | rubygems_ | %h{48}
a Salesforce token | 5Aep861 | [A-Za-z0-9._=]{70,}
a Scalingo token | tk-us- | %u{48}
a SendGrid key | SG. | %u{22}\.%u{43}
a Sentry token | sntrys_ sntryu_ sntrya_ sntryi_ | [A-Za-z0-9+/=_]{60,}
a SettleMint token | sm_pat_ sm_aat_ sm_sat_ | %a{16,}
a Shippo token | shippo_live_ shippo_test_ | %h{40}
a Shopify token | shpat_ shpca_ shppa_ shpss_ | %h{32}
a Slack token | xoxa- xoxb- xoxc- xoxe- xoxo- xoxp- xoxr- xoxs- | [0-9]{6,20}-[A-Za-z0-9-]{10,}
a Slack token | xapp- xoxa- xoxb- xoxe- xoxp- | [0-9]-[A-Za-z0-9-]{30,}
a Slack webhook | hooks.slack.com/ | (?:services|workflows|triggers)/[A-Za-z0-9/]{40,}
a SonarQube token | squ_ sqp_ sqa_ sqco_ | %a{40,}
a Sourcegraph token | sgp_ | (?:%h{16}_|local_)?%h{40}
a Square token | sq0atp- sq0csp- | %u{22,}
a Square token | EAAAE EAAAl | (?!%u{0,56}AAA)%u{59}
a Stripe key | sk_live_ rk_live_ sk_prod_ rk_prod_ | %a{20,}
a Stripe key | sk_test_ rk_test_ | %a{40,}
a Stripe webhook secret | whsec_ | %b{32,}
a Supabase key | sbp_ | (?:v0_|oauth_)?%a{40}
a Supabase key | sb_secret_ | %u{30,}
a Tailscale key | tskey- | [a-z]{3,8}-%a{8,24}-%a{20,}
a Tavily key | tvly- tvly-dev- tvly-prod- | %a{32,}
a Teams webhook | webhook.office.com/webhookb2/ | [0-9a-f@-]{73}/IncomingWebhook/%h{32}
a Telegram bot token | *:AA | (?<=[0-9]{8}:AA)%u{32,33}(?!%u)
a Tencent access key | AKID | %a{32}
a Terraform Cloud token | *.atlasv1. | %u{60,}
a Twilio key | SK | [0-9a-f]{32}
a Typeform token | tfp_ | [A-Za-z0-9_]{40,}
a Vault token | hvs. hvb. hvr. | %u{24,}
a Vercel token | vcp_ vci_ vca_ vcr_ vck_ | %a{40,}
a Weights & Biases key | wandb_v1_ | [A-Za-z0-9_]{60,}
a Yandex Cloud key | AQVN | %u{35,38}(?!%b)
"""
